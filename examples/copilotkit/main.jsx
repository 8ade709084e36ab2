import { HttpAgent } from "@ag-ui/client";
import {
  CopilotChat,
  CopilotKitProvider,
  useDefaultRenderTool,
  useInterrupt,
  useRenderTool,
} from "@copilotkit/react-core/v2";
import "@copilotkit/react-core/v2/styles.css";
import { createRoot } from "react-dom/client";
import { z } from "zod";
import "./style.css";

// The browser talks straight to the server. The token comes from the link, so it is not in the bundle.
const link = new URLSearchParams(location.hash.slice(1));
const agent = new HttpAgent({
  url: `http://127.0.0.1:${Number(link.get("port") ?? 8080)}/v1/chat`,
  headers: { Authorization: `Bearer ${link.get("token")}` },
});

// A failed check or a refusal withdraws an answer that has already streamed.
agent.subscribe({
  onCustomEvent({ event, messages }) {
    if (event.name !== "superseded") return;
    const withdrawn = (message) => event.value.messageIds.includes(message.id);
    return {
      messages: messages.map((message) => (withdrawn(message) ? { ...message, content: "" } : message)),
    };
  },
});

function Preview({ parameters: { request }, result }) {
  if (!request) return null;
  return (
    <div className="card preview">
      <strong>{request.title}</strong>
      {request.detail && <pre>{request.detail}</pre>}
      {request.changes?.map((change) => (
        <pre key={change.path}>{`${change.kind} ${change.path}\n${change.diff ?? ""}`}</pre>
      ))}
      {result && <p>{JSON.parse(result).reply.kind === "allow" ? "Approved" : "Refused"}</p>}
    </div>
  );
}

function Decision({ interrupt, resolve }) {
  const isQuestion = interrupt.reason === "adaptive-agent:question";
  const submit = (event) => {
    event.preventDefault();
    resolve(isQuestion ? { answer: event.target.answer.value } : { approved: true }, interrupt.id);
  };
  return (
    <form className="card approval" onSubmit={submit}>
      <div>{interrupt.message}</div>
      {isQuestion && <input name="answer" aria-label="Your answer" required />}
      <button className="primary">{isQuestion ? "Answer" : "Approve"}</button>
      <button type="button" onClick={() => resolve({ approved: false }, interrupt.id)}>
        Refuse
      </button>
    </form>
  );
}

function Tool({ name, parameters, result }) {
  return (
    <div className="card tool">
      <strong>{name}</strong>
      <pre>{parameters?.code ?? JSON.stringify(parameters)}</pre>
      {result && <pre className="result">{result}</pre>}
    </div>
  );
}

const activity = (activityType, lines) => ({
  activityType,
  content: z.any(),
  render: ({ content }) => (
    <div className={`card ${activityType}`}>
      {lines(content).map((line, at) => (
        <div key={at}>{line}</div>
      ))}
    </div>
  ),
});
const ACTIVITIES = [
  activity("plan", ({ steps, text }) =>
    steps.length ? steps.map((step) => `${step.status}: ${step.title}`) : [text],
  ),
  activity("result", ({ verdict, values, assumptions, changes, attention }) => [
    `Verdict: ${verdict}`,
    ...values.map(({ name, value, status }) => `${name} = ${JSON.stringify(value)} (${status})`),
    ...assumptions.map((text) => `Assumed: ${text}`),
    ...changes.map((change) => `${change.kind} ${change.path}`),
    ...attention.map((item) => item.message),
  ]),
];

function Chat() {
  useDefaultRenderTool({ render: (props) => <Tool {...props} /> });
  useRenderTool({
    name: "request_permission",
    parameters: z.any(),
    render: (props) => <Preview {...props} />,
  });
  useInterrupt({
    render: ({ interrupts, resolve }) => (
      <>
        {interrupts.map((one) => (
          <Decision key={one.id} interrupt={one} resolve={resolve} />
        ))}
      </>
    ),
  });
  return <CopilotChat />;
}

createRoot(document.getElementById("root")).render(
  <CopilotKitProvider
    agents__unsafe_dev_only={{ default: agent }}
    renderActivityMessages={ACTIVITIES}
    enableInspector={false}
  >
    <Chat />
  </CopilotKitProvider>,
);
