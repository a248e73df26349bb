"""`pace energy`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pace.cli import options as flag
from pace.cli.console import say, show_json, show_notices, show_table
from pace.errors import InputError, Notice

if TYPE_CHECKING:
    from pace.evaluate.energy.transport import Transport


def energy(
    log: Annotated[
        Path | None, typer.Argument(metavar="[LOG]", help="A bag or a table, with the battery's state and odometry.")
    ] = None,
    mass: Annotated[float | None, typer.Option(metavar="KG", help="By default the model's.")] = None,
    distance: Annotated[float | None, typer.Option(metavar="M", help="That was walked.")] = None,
    minutes: Annotated[float | None, typer.Option(metavar="MIN", help="That it took.")] = None,
    capacity: Annotated[float | None, typer.Option(metavar="WH", help="Of the full battery.")] = None,
    charge: Annotated[str | None, typer.Option(metavar="FROM,TO", help="The battery's, in %, such as 98,5.")] = None,
    energy: Annotated[float | None, typer.Option(metavar="WH", help="That was used, in place of --charge.")] = None,
    power: Annotated[float | None, typer.Option(metavar="W", help="The run's mean, in place of --charge.")] = None,
    off_power: Annotated[float | None, typer.Option(metavar="W", help="With the drives off.")] = None,
    rest_power: Annotated[float | None, typer.Option(metavar="W", help="With the drives on, at rest.")] = None,
    robot: flag.CarriedRobotFlag = None,
    battery: Annotated[str | None, typer.Option(metavar="TOPIC", help="Where the bag has several.")] = None,
    odometry: Annotated[str | None, typer.Option(metavar="TOPIC", help="Where the bag has several.")] = None,
    start: flag.Start = None,
    end: flag.End = None,
    json: flag.Json = False,
) -> None:
    """The cost of transport, its parts, range and endurance: from a bag, a table or typed figures, which come first."""
    from pace.evaluate.energy.from_log import read_run
    from pace.evaluate.energy.transport import WATT_HOUR, Run, transport
    from pace.robot import load_robot

    model, joules = load_robot(robot) if robot else None, capacity and capacity * WATT_HOUR
    if sum(given is not None for given in (charge, energy, power)) > 1:
        raise InputError("--charge, --energy and --power each state the energy; give one")
    if log:
        # A typed distance is that of the whole run, so odometry that ends early must not shorten it.
        topics: dict[str, Any] = {"battery": battery, "odometry": odometry, "with_odometry": distance is None}
        run = read_run(log, model, capacity=joules, start=start, end=end, **topics)
    elif any(given is not None for given in (battery, odometry, start, end)):
        raise InputError("--battery, --odometry, --start and --end are for a bag or a table; give one")
    else:
        run = Run(mass=float(model.model.body_mass.sum()) if model else None, capacity=joules)
    seconds, used = (
        run.seconds if minutes is None else 60 * minutes,
        run.energy if energy is None else energy * WATT_HOUR,
    )
    if power is not None:
        if seconds is None:
            raise InputError("--power needs the run's duration; give --minutes")
        used = power * seconds
    if charge is not None:
        used = _share_used(charge, run.capacity)
    if mass is None and run.mass:
        run = replace(
            run, notices=[*run.notices, Notice("mass", f"the mass is the model's, {run.mass:.4g} kg; --mass states it")]
        )
    run = replace(run, mass=run.mass if mass is None else mass, distance=run.distance if distance is None else distance)
    found = transport(replace(run, seconds=seconds, energy=used, off_power=off_power, rest_power=rest_power))
    show_notices(found.warnings)
    if json:
        show_json(found.summary())
    else:
        _show(found)


def _share_used(charge: str, capacity: float | None) -> float:
    ends = flag.numbers("--charge", charge.replace("%", "")) or []
    if len(ends) != 2 or not 0 <= ends[1] < ends[0] <= 100 or ends[0] <= 1:
        raise InputError(f"--charge is '{charge}'; give the percentages at the start and at the end, such as 98,5")
    if capacity is None:
        raise InputError("--charge needs the battery's --capacity, in Wh")
    return capacity * (ends[0] - ends[1]) / 100


def _show(found: "Transport") -> None:
    run, cost = found.run, found.cost_of_transport
    took = f" in {run.seconds / 60:.3g} minutes" if run.seconds else ""
    say(f"{run.mass:.4g} kg over {run.distance:.5g} m{took}{', in simulation' if run.simulated else ''}\n")
    rows = [("battery", cost, found.power)] if cost else []
    rows += [
        (f"  {name.replace('_', ' ')}", part, part / cost * found.power)
        for name, part in found.parts.items()
        if cost and found.power
    ]
    rows += [(f"model: {name}", part, getattr(run, f"{name}_power")) for name, part in found.model.items()]
    cells = [(name, f"{part:.2f}", "" if watts is None else f"{watts:.1f}") for name, part, watts in rows]
    show_table(["", "cost of transport", "power, W"], cells)
    if found.range:
        lasting = f", in {found.endurance / 60:.0f} minutes" if found.endurance else ""
        say(f"\nA full battery gives {found.range / 1e3:.3g} km{lasting}.", "bold")
