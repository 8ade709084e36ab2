// One chat's state. The server's record is the truth; a run that is followed only fills in what is still open.
import { call, chatPath, follow, inTurn, request, server } from "./api.js";
import { blankTurn, isOver, openDecision, skillCall, take } from "./record.js";
import { asJson } from "./words.js";

const PAGE = 5; // turns
const stampOf = (summary) => (summary ? [summary.updatedAt, summary.live, summary.title].join() : "");

/** Fires "change" when it should be drawn, "settled" when files may have changed, and "lost". */
export class Chat extends EventTarget {
  summary = null; // null: the server has no such chat
  earlier = 0; // how many turns come before those held here
  loaded = false;
  fault = null;
  #stored = [];
  #followed = new Map();
  #following = new Map(); // by run: resolves at its end
  #left = new AbortController();

  constructor(key) {
    super();
    this.key = key;
  }

  get turns() {
    const stored = this.#stored.map((turn) => {
      const live = !isOver(turn) && this.#followed.get(turn.runId);
      if (!live) return turn;
      // During an offer the turn is stored as complete, while its run goes on.
      return isOver(live) ? { ...turn, ...live } : { ...live, ...turn, events: live.events };
    });
    const known = new Set(stored.map((turn) => turn.runId));
    return [...stored, ...[...this.#followed.values()].filter((turn) => !known.has(turn.runId))];
  }

  get running() {
    return this.turns.findLast((turn) => !isOver(turn));
  }

  leave() {
    this.#left.abort();
  }

  /** Loads again if the list of chats tells of something new. */
  async compare(summary) {
    if (!this.loaded || this.fault || stampOf(summary) !== stampOf(this.summary)) await this.load();
  }

  load = inTurn(async () => {
    try {
      this.#adopt(await this.#read(`last=${PAGE}`));
      Object.assign(this, { loaded: true, fault: null });
    } catch (error) {
      this.fault = error.message;
    }
    this.#tell("change");
  });

  async showEarlier() {
    const before = this.earlier;
    const session = await this.#read(`last=${4 * PAGE}&before=${before}`);
    if (session && before === this.earlier) {
      this.#stored.unshift(...session.turns);
      this.earlier = session.earlier;
    }
    this.#tell("change");
  }

  async send(prompt) {
    const json = { prompt: prompt.toWellFormed(), sessionKey: this.#sessionKey, detach: true };
    if (this.#untold) json.context = this.#untold;
    const response = await request("POST", "chat?protocol=raw", { json, signal: this.#left.signal });
    this.#follow(response.headers.get("X-Run-Id"), prompt, response);
  }

  async runSkill(name, input) {
    const json = { input, sessionKey: this.#sessionKey };
    this.#follow((await call("POST", `skills/${encodeURIComponent(name)}/runs`, { json })).runId);
  }

  /** `next` is sent as a message once the turn is over, and so on record for the model to go on from. */
  async decide(decisionId, json, next) {
    const { runId } = this.running;
    await call("POST", `runs/${runId}/decisions/${decisionId}`, { json });
    if (!next) return;
    await this.#following.get(runId);
    if (!this.#left.signal.aborted) await this.send(next);
  }

  steer(text) {
    return call("POST", `runs/${this.running.runId}/messages`, { json: { text } });
  }

  async stop() {
    if (this.running) await call("DELETE", `runs/${this.running.runId}`);
    await this.load();
  }

  get #sessionKey() {
    return server.capabilities.resume ? this.key : null;
  }

  /** Saved tools run with no model, so it has not heard of those that ran since its own last turn. */
  get #untold() {
    const since = this.turns.slice(this.turns.findLastIndex((turn) => !skillCall(turn)) + 1);
    const told = ({ prompt, message, result: { text, values, changes } }) =>
      `The user ran a saved skill: ${prompt}. ${message ?? text} ` +
      asJson({ values, changed: changes.map((change) => change.path) }).slice(0, 4000);
    return since.filter(isOver).map(told).join("\n");
  }

  #read(query) {
    return call("GET", `${chatPath(this.key)}?${query}`, { signal: this.#left.signal }).catch((error) => {
      if (error.code !== "unknown_session") throw error;
      return null;
    });
  }

  #adopt(session) {
    const { turns = [], earlier = 0, run = null } = session ?? {};
    const kept = earlier - this.earlier;
    const joins = kept > 0 && this.#stored[kept]?.runId === turns[0].runId;
    this.#stored = joins ? [...this.#stored.slice(0, kept), ...turns] : turns;
    if (!joins) this.earlier = earlier;
    const deleted = this.summary && !session;
    this.summary = session?.title === undefined ? null : session;
    for (const [runId, live] of this.#followed) {
      const stored = turns.find((turn) => turn.runId === runId);
      if ((stored && isOver(stored)) || (isOver(live) && (deleted || live.unknown)))
        this.#followed.delete(runId);
    }
    const stored = run && turns.find((turn) => turn.runId === run.runId);
    if (run && !(stored && isOver(stored))) this.#follow(run.runId, stored?.prompt);
  }

  #follow(runId, prompt, response) {
    if (this.#followed.has(runId)) response?.body.cancel();
    else this.#following.set(runId, this.#listen(runId, prompt, response));
  }

  async #listen(runId, prompt, response) {
    const [turn, signal] = [blankTurn(runId, prompt), this.#left.signal];
    this.#followed.set(runId, turn);
    this.#tell("change");
    try {
      for await (const events of follow(runId, { response, signal, onLost: () => this.#tell("lost") })) {
        for (const event of events) take(turn, event, Date.now() / 1000);
        this.#tell("change");
        const asks = events.some((event) => event.type === "decision_started");
        if (asks && openDecision(turn)?.request.optional) this.load();
        if (asks || events.some((event) => event.type === "run_started")) this.#tell("settled");
      }
    } catch (error) {
      if (signal.aborted) return;
      Object.assign(turn, { status: "failed", message: error.message, endedAt: 0, unknown: true });
    }
    await this.load();
    this.#tell("settled");
  }

  #tell(what) {
    if (!this.#left.signal.aborted) this.dispatchEvent(new Event(what));
  }
}
