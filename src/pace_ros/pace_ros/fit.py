"""The fitting node. Parameters: bag, robot, holdout, out, terms."""

import json
import threading
import time
from dataclasses import asdict
from pathlib import Path

from pace.core.outputs import working_in
from pace.errors import INTERRUPTED, InputError
from pace.fit import fit
from pace.fit.progress import Progress
from pace.problem.embedded import robot_for
from pace.record import read_recording
from pace.report.fit_folder import CHECKPOINT, DYNAMICS, REPORT, default_out, save_fit
from pace_ros.log import worded
from pace_ros.node import LATCHED, Node, run


class Fitting:
    def __init__(self, node: Node) -> None:
        self.node, self._cancelled, self._stage = node, False, ""
        self._publish = node.text_publisher("pace/fit/status", LATCHED)
        node.serve("pace/fit/cancel", self._cancel)

    def run(self) -> int:
        done = threading.Event()
        spinning = threading.Thread(target=self.node.spin_until, args=(done.is_set,))
        spinning.start()
        try:
            return self._fit()
        except KeyboardInterrupt:
            self.node.log.warning("cancelled before there was a result")
            self._status({"stage": "cancelled"})
            return INTERRUPTED
        except InputError as error:
            self._status({"stage": "failed", "error": worded(error)})
            raise
        finally:
            time.sleep(0.3)  # for the last status to leave
            done.set()
            spinning.join()

    def _fit(self) -> int:
        node = self.node
        if not node.text("bag"):
            raise InputError("there is no bag to fit; give one, as in bag:=bags/my_run")
        bag = Path(node.text("bag")).expanduser()
        out = Path(node.text("out")).expanduser() if node.text("out") else default_out(bag)
        self._status({"stage": "reading"})
        recording = read_recording(bag)
        with working_in(out):
            result = fit(
                robot_for(node.text("robot"), recording),
                [recording],
                holdout=[read_recording(node.text("holdout"))] if node.text("holdout") else [],
                terms=node.text("terms", "auto"),
                checkpoint=out / CHECKPOINT,
                progress=self._progress,
            )
            for notice in save_fit(result, out):
                node.log.warning(notice.message)
        dynamics, files = (
            result.dynamics,
            {"dynamics": str(out.absolute() / DYNAMICS), "report": str(out.absolute() / REPORT)},
        )
        assert dynamics.verdict is not None
        for notice in dynamics.warnings:
            if not notice.informs:
                node.log.warning(notice.message)
        causes = (line for cause in dynamics.verdict.causes for line in (cause.message, cause.fix))
        for line in (dynamics.verdict.summary, *causes, *dynamics.verdict.reasons, *map(": ".join, files.items())):
            node.log.info(line)
        self._status(
            {"stage": "done" if dynamics.finished else "cancelled", "verdict": dynamics.verdict.status, **files}
        )
        return 0 if dynamics.finished else INTERRUPTED

    def _progress(self, progress: Progress) -> None:
        if self._cancelled or self.node.interrupted:
            raise KeyboardInterrupt
        if progress.stage != self._stage:
            self._stage = progress.stage
            self.node.log.info(f"{progress.stage} ...")
        self._status(asdict(progress))

    def _status(self, content: dict[str, object]) -> None:
        self._publish(json.dumps(content))

    def _cancel(self) -> None:
        self._cancelled = True


if __name__ == "__main__":
    run("pace_fit", lambda node: Fitting(node).run())
