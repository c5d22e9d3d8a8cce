"""Plays the Functions host's part for Microsoft's Python worker.

Run in the app's folder. Reads requests as JSON on stdin, and prints the indexed functions and the replies.
"""

import asyncio
import json
import sys
from pathlib import Path
from types import SimpleNamespace

import azure_functions_runtime as worker


class Message(SimpleNamespace):
    """Any protobuf message. Of a `oneof`, the worker only asks which field was given."""

    def WhichOneof(self, group):  # noqa: N802
        return "data" if group == "rpc_data" else next(iter(vars(self)))


class Protos:
    StatusResult = type("StatusResult", (Message,), {"Success": "success", "Failure": "failure"})
    BindingInfo = type("BindingInfo", (Message,), {"undefined": 0, "out": 1, "inout": 2})

    def __getattr__(self, name):
        return Message


async def call(name, **fields):
    envelope = Message(request=Message(**{name: Message(**fields)}), properties={"protos": Protos(), "host": ""})
    response = await getattr(worker, name)(envelope)
    assert response.result.status == "success", response.result
    return response


async def invoke(function, request):
    http = Message(
        method="POST",
        url="https://app/",
        headers={},
        query={},
        params=request["params"],
        body=Message(bytes=request["body"].encode()),
    )
    response = await call(
        "invocation_request",
        invocation_id="1",
        function_id=function.function_id,
        input_data=[Message(name="req", data=Message(http=http))],
        trigger_metadata={},
        trace_context=Message(trace_parent=request.get("traceparent", ""), trace_state="", attributes={}),
        retry_context=Message(retry_count=0, max_retry_count=0, exception=None),
    )
    reply = response.return_value.http
    return {"status": int(reply.status_code), "type": reply.headers["content-type"], "body": reply.body.bytes.decode()}


async def main():
    sys.path.insert(0, str(Path.cwd()))
    await call("worker_init_request", capabilities={}, function_app_directory=str(Path.cwd()))
    functions = {each.name: each for each in (await call("functions_metadata_request")).function_metadata_results}
    replies = [await invoke(functions[each["function"]], each) for each in json.load(sys.stdin)]
    triggers = {name: json.loads(each.raw_bindings[0]) for name, each in functions.items()}
    print(json.dumps({"triggers": triggers, "replies": replies}))


asyncio.run(main())
