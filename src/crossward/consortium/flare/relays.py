"""FLARE's Controller and Executor, which only pass packets to and from the calling processes."""

import threading
import time
from typing import Any

from nvflare.apis.event_type import EventType
from nvflare.apis.executor import Executor
from nvflare.apis.fl_constant import ReturnCode as TaskCode
from nvflare.apis.fl_context import FLContext
from nvflare.apis.impl.controller import Controller
from nvflare.apis.shareable import Shareable, make_reply
from nvflare.apis.signal import Signal
from nvflare.fuel.f3.cellnet.defs import MessageHeaderKey, ReturnCode
from nvflare.fuel.f3.message import Message
from nvflare.private.defs import CellMessageHeaderKeys

from crossward.consortium.flare import wire
from crossward.consortium.flare.home import Home

CHANNEL = "crossward"
TOPIC = "packet"
IDLE_SECONDS = 180.0


class RelayController(Controller):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(task_check_period=1.0)
        self._last_heard = time.monotonic()

    def start_controller(self, fl_ctx: FLContext) -> None:
        cell = fl_ctx.get_engine().get_cell().core_cell
        cell.register_request_cb(CHANNEL, TOPIC, self._relay)

    def control_flow(self, abort_signal: Signal, fl_ctx: FLContext) -> None:
        # The job ends once all its sites have left or moved to newer jobs.
        while not abort_signal.triggered and time.monotonic() < self._last_heard + IDLE_SECONDS:
            time.sleep(1)

    def stop_controller(self, fl_ctx: FLContext) -> None:
        pass

    def _relay(self, request: Message) -> Message:
        self._last_heard = time.monotonic()
        # The server has checked its own signature on this name; the sender could forge any other.
        site = request.get_header(CellMessageHeaderKeys.CLIENT_NAME)
        answer = wire.ask(Home.of_this_process(), site, _bytes_in(request)) if site else b""
        return Message({MessageHeaderKey.RETURN_CODE: ReturnCode.OK}, answer)


class RelayExecutor(Executor):  # type: ignore[misc]
    """It takes no arguments, so a job cannot point it anywhere."""

    def __init__(self) -> None:
        super().__init__()
        self._ended = threading.Event()

    def handle_event(self, event_type: str, fl_ctx: FLContext) -> None:
        if event_type == EventType.START_RUN:
            cell = fl_ctx.get_engine().get_cell().core_cell
            arguments = (cell, f"server.{fl_ctx.get_job_id()}")
            threading.Thread(target=self._relay, args=arguments, daemon=True).start()
        elif event_type == EventType.END_RUN:
            self._ended.set()

    def execute(
        self, task_name: str, shareable: Shareable, fl_ctx: FLContext, abort_signal: Signal
    ) -> Shareable:
        return make_reply(TaskCode.TASK_UNKNOWN)

    def _relay(self, cell: Any, controller: str) -> None:
        def call(_site: str, packet: bytes) -> bytes:
            request = Message({}, packet)
            answer = cell.send_request(
                CHANNEL, TOPIC, controller, request, timeout=wire.CALL_SECONDS, optional=True
            )
            delivered = answer.get_header(MessageHeaderKey.RETURN_CODE) == ReturnCode.OK
            return _bytes_in(answer) if delivered else b""

        with wire.answering(Home.of_this_process(), call):
            # The site says nothing while its handler works, which may take many minutes.
            while not self._ended.wait(wire.BEAT_SECONDS):
                call("", wire.Packet(wire.Kind.BEAT).encode())


def _bytes_in(message: Message) -> bytes:
    is_raw = isinstance(message.payload, bytes | bytearray | memoryview)
    return bytes(message.payload) if is_raw else b""
