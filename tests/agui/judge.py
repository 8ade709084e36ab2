"""An AG-UI client's view of a stream, written apart from the bridge, with the official models as schema."""

import json
from dataclasses import dataclass, field

from ag_ui.core import Event
from pydantic import BaseModel, TypeAdapter

_OFFICIAL = TypeAdapter(Event)
_SPANS = {"TEXT_MESSAGE": "messageId", "REASONING_MESSAGE": "messageId", "TOOL_CALL": "toolCallId"}


@dataclass
class Thread:
    """Feed it each response of a thread with `read`."""

    texts: dict = field(default_factory=dict)  # by span and id
    names: dict = field(default_factory=dict)
    results: dict = field(default_factory=dict)
    superseded: set = field(default_factory=set)
    message_ids: set = field(default_factory=set)

    def read(self, frames):
        kinds = [frame["type"] for frame in frames]
        assert kinds[0] == "RUN_STARTED"
        assert kinds[-1] in ("RUN_FINISHED", "RUN_ERROR")
        assert not [kind for kind in kinds[1:-1] if kind.startswith("RUN_")]
        still_open = set()
        for frame in frames:
            require_official(frame)
            self._apply(frame, still_open)
        assert not still_open
        if kinds[-1] == "RUN_FINISHED":
            assert [frames[-1][key] for key in ("threadId", "runId")] == [
                frames[0][key] for key in ("threadId", "runId")
            ]
            for interrupt in frames[-1]["outcome"].get("interrupts", ()):
                assert interrupt["toolCallId"] in self.names
        return self

    def joined(self, span):
        return "".join(text for (kind, _), text in self.texts.items() if kind == span)

    @property
    def text(self):
        return self.joined("TEXT_MESSAGE")

    def _apply(self, frame, still_open):
        span, _, phase = frame["type"].rpartition("_")
        if frame["type"] == "CUSTOM" and frame["name"] == "superseded":
            self.superseded.update(frame["value"]["messageIds"])
        if span == "REASONING":
            (still_open.add if phase == "START" else still_open.remove)((span, frame["messageId"]))
        if span not in _SPANS:
            return
        key = (span, frame[_SPANS[span]])
        if phase == "START":
            assert key not in self.texts
            self.texts[key] = ""
            still_open.add(key)
            if span == "TOOL_CALL":
                self.names[key[1]] = frame["toolCallName"]
            else:
                self._claim(key[1])
        elif phase == "END":
            still_open.remove(key)
        elif phase == "RESULT":
            assert key in self.texts
            assert key not in still_open
            assert key[1] not in self.results
            self._claim(frame["messageId"])
            self.results[key[1]] = frame["content"]
        else:
            assert key in still_open
            assert frame["delta"]
            self.texts[key] += frame["delta"]

    def _claim(self, message_id):
        assert message_id not in self.message_ids
        self.message_ids.add(message_id)


def require_official(frame):
    """The models let a misspelt or null field through, and the official client does not."""
    wire = json.dumps(frame, allow_nan=False, ensure_ascii=False).encode()
    assert len(wire) < 10_000_000
    model = _OFFICIAL.validate_json(wire, strict=True)
    _require_no_extras(model)
    dumped = model.model_dump(mode="json", by_alias=True, exclude_unset=True)
    assert dumped.keys() == frame.keys()
    assert None not in [value for key, value in frame.items() if key != "value"]


def _require_no_extras(value):
    if isinstance(value, BaseModel):
        assert not value.model_extra
        value = [item for _, item in value]
    for item in value if isinstance(value, list) else ():
        _require_no_extras(item)
