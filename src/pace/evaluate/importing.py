"""`import_policy`: a policy of another trainer becomes a policy.onnx, once it has walked in simulation."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pace.core.files import require_writable_folder, write_bytes, write_text
from pace.core.outputs import Output, identical, refuse_inputs
from pace.dynamics import Dynamics
from pace.errors import InputError, Notice, UnsafeError, listing, sentence
from pace.evaluate.import_mistakes import Mended, find_mistake
from pace.evaluate.sim_to_sim import SimToSim, check_sim_to_sim, spelled
from pace.policy import Policy
from pace.policy.importers.description import Commands, Description
from pace.policy.importers.onnx_file import has_normaliser
from pace.policy.importers.source import Source
from pace.policy.importers.torchscript import TRUST
from pace.robot import Robot
from pace.robot.stance_advice import CHECK_THE_CONFIG, PostureError
from pace.sim.drives import guessed_gains
from pace.trust import caveats


@dataclass(frozen=True)
class Imported:
    policy: Policy
    config: Path
    walked: SimToSim
    warnings: Sequence[Notice]

    def summary(self) -> dict[str, Any]:
        """What `pace import` prints as JSON."""
        keys = {"joints", "default_posture", "kp", "kd", "action_scale", "observation", "policy_rate", "command_range"}
        return self.policy.metadata.model_dump(mode="json", include=keys) | {
            "config": str(self.config),
            "walked": self.walked.summary(),
            "warnings": list(map(asdict, self.warnings)),
        }


def import_policy(
    network: str | Path,
    robot: Robot,
    out: str | Path,
    *,
    config: str | Path | None = None,
    joints: Sequence[str] | None = None,
    rate: float | None = None,
    dynamics: Dynamics | None = None,
    force: bool = False,
    on_read: Callable[[Description, Sequence[Notice]], None] = lambda *_: None,
) -> Imported:
    """Convert another trainer's policy, walk it in simulation, and write it.

    Args:
        network: An ONNX or TorchScript file. TorchScript is a program, and is run.
        robot: The one that it was trained for.
        out: The file to write.
        config: What describes the network. By default it is looked for beside the network, and in its metadata.
        joints: The joint of each motor, for a config that numbers them; the simulator's order, for Isaac Lab; or the
            robot's names for the joints of mjlab or MuJoCo Playground.
        rate: Hz, in place of the config's.
        dynamics: Of the joints in that walk. By default the model's own.
        force: Write it even if it falls, or if `out` holds another file, which is then kept as NAME.previous.
        on_read: Called with what the config says, before the network first runs.

    Raises:
        InputError: A file cannot be used: it has an unknown term, a size that does not add up, or a wrong joint.
            Or the trainer's files disagree, or `out` holds another file.
        UnsafeError: The policy falls, or does not go where it is told.
    """
    source, out = Source(Path(network), Path(config) if config else None), Path(out)
    description = source.describe(robot, joints, rate)
    _require_name(out, ".onnx", inputs := [*source.files, *robot.files])
    notices = source.config.notices + _remarks(description, robot) + caveats(dynamics)
    if source.is_program:
        notices.append(Notice("program", TRUST))
    on_read(description, notices)
    policy = source.policy(description, posed := description.applied_to(robot))
    try:
        walked = check_sim_to_sim(policy, dynamics, posed)
    except PostureError as error:
        raise InputError(f"{error.why}; {CHECK_THE_CONFIG}") from error
    mended = find_mistake(policy, description, robot, dynamics, walked) if walked.doubt and not force else None
    if (walked.failure or mended) and not force:
        on = "these dynamics" if dynamics else "the model's own joints"
        advice = _mend(mended) if mended else _unexplained(source, policy)
        raise UnsafeError(
            f"refused: in simulation, on {on}, {walked.doubt}. {advice}. To write it all the same, add `force=True`"
        )
    # Only now, so that whoever adds `force` for the file's sake has seen the walk pass.
    kept = Output(out, inputs, force, identical(policy.content)).write(partial(write_bytes, content=policy.content))
    return Imported(policy, source.config.path, walked, [*notices, *walked.warnings, *kept])


def _mend(mended: Mended) -> str:
    asked, reached = (spelled(velocities[1]) for velocities in (mended.walked.commands, mended.walked.reached))
    return f"{sentence(mended.mistake)} It then walks, and reaches {reached} for a command of {asked}"


def _unexplained(source: Source, policy: Policy) -> str:
    """Guessed statistics seldom stand in for a lost normaliser well enough, so its lack is told from the files too."""
    lacks_normaliser, again = not has_normaliser(policy.content), "export it again, with the normaliser inside"
    if lacks_normaliser and (agent := source.normaliser_is_stated_in()):
        return f"By {agent} it was trained with an observation normaliser, and the network has none; {again}"
    return (
        "None of the usual mistakes mends that. "
        + f"The network has no observation normaliser; if it was trained with one, {again}. " * lacks_normaliser
        + "Check the order of the joints, the scales, the rate and the robot. "
        "If it needs the armature and friction that it was trained on, give them with `dynamics`"
    )


def write_description(
    network: Path,
    robot: Robot,
    out: Path,
    config: Path | None,
    joints: Sequence[str] | None,
    rate: float | None,
    force: bool = False,
) -> Sequence[Notice]:
    """Write what the config says in PACE's own terms, to be edited. The network does not run."""
    source = Source(network, config)
    text = source.describe(robot, joints, rate).text()
    _require_name(out, ".yaml", inputs := [*source.files, *robot.files])
    kept = Output(out, inputs, force, identical(text.encode())).write(partial(write_text, text=text))
    return [*source.config.notices, *kept]


def _require_name(out: Path, suffix: str, inputs: Sequence[Path]) -> None:
    if out.suffix.lower() != suffix or out.is_dir():
        raise InputError(f"cannot write {out}; give a file whose name ends in {suffix}")
    refuse_inputs(out, inputs)
    require_writable_folder(out.parent)


def _remarks(description: Description, robot: Robot) -> list[Notice]:
    found = guessed_gains(robot, [name for name in robot.driven if name not in description.joints])
    if held := [name for name in robot.driven if name not in description.acting]:
        found.append(Notice("held", f"the policy does not drive {listing(held, 4)}, which are held in their posture"))
    if description.commands is None:
        usual = Commands()
        ranges = f"±{usual.vx[1]:g} m/s forward, ±{usual.vy[1]:g} sideways and ±{usual.wz[1]:g} rad/s"
        message = f"nothing states its commands, so they are kept to {ranges}; `describe` lets you widen them"
        found.append(Notice("usual_commands", message))
    stance = description.by_joint()
    if other := [
        name
        for name in stance
        if any(getattr(robot.joint(name), key) not in (None, stance[name][key]) for key in ("kp", "kd"))
    ]:
        message = f"the robot file has other gains than the policy on {listing(other, 4)}, and deployment will refuse"
        found.append(Notice("other_gains", f"{message} that; `pace init` can take the policy's from its config"))
    return found
