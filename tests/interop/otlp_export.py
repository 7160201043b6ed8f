"""Sends a small trace with the stock OTLP/HTTP exporter, as the environment configures it."""

import json

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
span = provider.get_tracer("interop", "1.0").start_as_current_span


def agent(name: str) -> dict[str, str]:
    return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}


def said(role: str, text: str) -> str:
    return json.dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


def chat(told: str, answer: str) -> None:
    with span("chat") as call:
        call.set_attribute("gen_ai.operation.name", "chat")
        call.set_attribute("gen_ai.input.messages", said("user", told))
        call.set_attribute("gen_ai.output.messages", said("assistant", answer))
        call.set_attribute("gen_ai.usage.input_tokens", 12)
        call.add_event("note", {"flag": False, "share": 0.5, "sizes": [-1, 2]})


with span("lead", attributes=agent("lead")):
    chat("Plan a picnic.", "One moment.")
    with span("helper", attributes=agent("helper")):
        chat("Will it rain?", "맑음")
    chat("It will not.", "Noon, by the lake.")
provider.shutdown()
