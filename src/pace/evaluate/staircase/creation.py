"""Starts a comparison: its study, its log, and anonymous copies of its policies."""

import secrets
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from pace.core.files import atomic_write, sha256
from pace.errors import InputError, explain, suggestion
from pace.evaluate.staircase.log import NAME, read_log
from pace.evaluate.staircase.study import Entrant, Level, Study
from pace.evaluate.staircase.tasks import TASKS, size_of
from pace.policy.file import policy_file
from pace.policy.policy import DEMO_POLICY

USUAL_TIMEOUT = 30.0  # s, of a task that the operator names


def entrant(text: str) -> Entrant:
    """NAME=FILE, a policy's file or folder, a bundled one's name, or a bare name."""
    name, _, place = ("", "", text) if Path(text).exists() else text.rpartition("=")
    path = DEMO_POLICY if place == "demo" else Path(place).expanduser()
    if not (name or policy_file(path).exists() or path.exists() or path.suffix == ".onnx" or "/" in place):
        return Entrant(name=text)
    if not (file := policy_file(path)).is_file():
        raise InputError(f"{file} does not exist; check the path")
    own = file.resolve().parent.name if file.stem == "policy" else file.stem
    return Entrant(name=name or own, file=str(file.resolve()), sha256=sha256([file]))


def make_study(
    policies: Sequence[str],
    task: str,
    levels: Sequence[str],
    success: Sequence[str],
    timeouts: Sequence[float],
    start: str | None,
    launch: str | None,
    seed: int | None,
    **settings: Any,
) -> Study:
    known, simulated = TASKS.get(task), settings["simulated"]
    if len(policies) < 2:
        raise InputError("a comparison needs two policies or more")
    if simulated and not known:
        raise InputError(f"the task '{task}' cannot be simulated; {suggestion(task, TASKS)}")
    if simulated and (success or launch):
        raise InputError("`sim` has its own success rules, and launches nothing; leave out `success` and `launch`")
    if settings["dynamics"] and not simulated:
        raise InputError("`dynamics` are those of the simulated robot; add `sim=True`")
    if not (success or known):
        raise InputError(f"say when a trial of '{task}' has succeeded, with `success`")
    if known and sorted(sizes := [size_of(task, name) for name in levels]) != sizes:
        raise InputError("give `levels` from the easiest to the hardest")
    rules = _by_level("success", success or [known.success if known else ""], levels)
    limits = _by_level("timeout", timeouts or [known.timeout if known else USUAL_TIMEOUT], levels)
    if start is not None and start not in levels:
        raise InputError(f"`start` is '{start}', which is no level; {suggestion(start, levels)}")
    try:
        study = Study(
            task=task,
            levels=[
                Level(name=name, success=rule, timeout=limit)
                for name, rule, limit in zip(levels, rules, limits, strict=True)
            ],
            policies=list(map(entrant, policies)),
            start=(len(levels) - 1) // 2 if start is None else levels.index(start),
            launch=_command(launch) if launch else [],
            seed=(0 if simulated else secrets.randbits(63)) if seed is None else seed,
            **settings,
        )
    except ValidationError as error:
        raise InputError(f"the comparison cannot be run: {explain(error)}") from error
    if simulated and (fileless := [policy.name for policy in study.policies if not policy.file]):
        raise InputError(f"{fileless[0]} does not exist; `sim` needs each policy's file")
    return study


def _by_level(name: str, given: Sequence[Any], levels: Sequence[str]) -> list[Any]:
    if len(given) not in (1, len(levels)):
        raise InputError(f"`{name}` has {len(given)} values; give one for all levels, or one for each of {len(levels)}")
    return list(given) * (len(levels) // len(given))


def _command(text: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InputError(f"`launch` cannot be split into words ({error}); check its quotes") from error
    if not any("{policy}" in word for word in words):
        raise InputError("`launch` must say where the policy goes, by the word {policy}")
    if not shutil.which(words[0]):
        raise InputError(f"`launch` starts '{words[0]}', which is not found; source its workspace first")
    return words


def blind_copy(folder: Path, study: Study, policy: Entrant) -> Path | None:
    return folder / "policies" / (study.labels[policy.name] + Path(policy.file).suffix) if policy.file else None


def create_study(study: Study, folder: Path, seed_is_stated: bool = False) -> None:
    """A folder that holds the same study is left as it is, to be resumed."""
    if (folder / NAME).exists():
        earlier, same = (
            read_log(folder).study.model_dump(),
            study.model_dump(exclude=set() if study.simulated or seed_is_stated else {"seed"}),
        )
        if other := [key for key in same if same[key] != earlier[key]]:
            raise InputError(f"{folder} holds a comparison with other {' and '.join(other)}; choose another `out`")
        return
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder} exists, and is no comparison; choose another `out`")
    with atomic_write(folder) as draft:
        draft.mkdir()
        (draft / NAME).write_text(study.model_dump_json() + "\n", encoding="utf-8")
        # In the order of their labels, so that the files' times tell nothing.
        for policy in sorted(study.policies, key=lambda entrant: study.labels[entrant.name]):
            if policy.file and not study.simulated and (copy := blind_copy(draft, study, policy)):
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(policy.file, copy)
                if (ladder := Path(policy.file).with_suffix(".ladder")).is_dir():
                    shutil.copytree(ladder, copy.with_suffix(".ladder"), copy_function=shutil.copyfile)
