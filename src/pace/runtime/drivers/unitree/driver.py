"""`Unitree`: a Go2 or a G1 as a `Driver`."""

from pace.errors import InputError, in_words
from pace.runtime.driver import Command, DriverError, Reading
from pace.runtime.drivers.unitree import remote
from pace.runtime.drivers.unitree.messages import Message
from pace.runtime.drivers.unitree.models import MODELS, MOTOR_ON
from pace.runtime.drivers.unitree.options import LOOPBACK, Options, parse_options

TIMEOUT = 5.0  # s of silence; in a run, the robot file's sensor_timeout ends the wait long before
STARTING_TIME = 1.0  # s of commands after which every motor must be on
ANOTHER_PROGRAM = "another program sends commands to the motors; end it"


class Unitree:
    """The options are interface, model, domain and simulated. docs/unitree.md says what each is."""

    rate = 500.0
    drive = "gains"
    take_over_warning = (
        "Unitree's own controller will be turned off, and the robot will go limp. "
        "It must hang, or lie on the ground. Any button of its remote control then stops the run"
    )

    def __init__(self, **given: str) -> None:
        options = parse_options(given)
        self.simulated, self._model = options.simulated, MODELS[options.model]
        self.joints, self._in_control = list(self._model.joints), False
        try:
            self._connect(options)
        except ImportError as error:
            raise InputError(
                f"the driver unitree needs the package cyclonedds ({error}); "
                "run `pip install '.[unitree]'` in PACE's folder"
            ) from error

    def take_over(self) -> None:
        if reason := self._why_stop(self._next_state()[1]):
            raise DriverError(f"refused: {reason}")
        if not self.simulated:
            self._switcher.release()
        if not self._commands.await_quiet(TIMEOUT):
            raise DriverError(f"refused: {ANOTHER_PROGRAM}")
        if self.simulated and self._switcher.is_present():
            raise DriverError("refused: only a real robot has the service motion_switcher; leave out simulated=true")
        self._in_control = True

    def read(self) -> Reading:
        time, state = self._next_state()
        motors, imu = state["motor_state"][: len(self.joints)], state["imu_state"]
        return Reading(
            time,
            position=motors["q"].astype(float),
            velocity=motors["dq"].astype(float),
            gyro=imu["gyroscope"].astype(float),
            accel=imu["accelerometer"].astype(float),
            quat=imu["quaternion"].astype(float),
            twist=remote.twist(state["wireless_remote"].tobytes()),
            stop=self._why_stop(state),
        )

    def write(self, command: Command) -> None:
        if not self._in_control:
            raise DriverError("the robot's own controller may still be running; call take_over first")
        self._commands.send(command)

    def close(self) -> None:
        """Unitree's controller stays off, since it would make the robot stand up."""
        self._network.close()

    def _connect(self, options: Options) -> None:
        # These need cyclonedds, which is optional.
        from pace.runtime.drivers.unitree.commands import Commands
        from pace.runtime.drivers.unitree.network import Network
        from pace.runtime.drivers.unitree.states import States
        from pace.runtime.drivers.unitree.switcher import MotionSwitcher

        self._network = Network(options.interface, options.domain, options.interface in LOOPBACK)
        try:
            self._switcher = MotionSwitcher(self._network)
            self._states = States(self._network, self._model.state, round(1000 / self.rate), self.simulated)
            if (first := self._states.next(TIMEOUT)) is None:
                raise InputError(_silence(options))
            self._commands = Commands(self._network, self._model.blank_command(first[1]), len(self.joints))
        except Exception:
            self.close()
            raise

    def _next_state(self) -> tuple[float, Message]:
        if (newest := self._states.next(TIMEOUT)) is None:
            raise DriverError("the robot sends no new state; check the cable, and the robot's power", "stale")
        return newest

    def _why_stop(self, state: Message) -> str:
        if buttons := remote.pressed(state["wireless_remote"].tobytes()):
            return f"{in_words(buttons)} was pressed on the remote control"
        if fault := self._model.fault(state):
            return fault
        if self._in_control and self._commands.heard_another():
            return ANOTHER_PROGRAM
        if not self.simulated and self._commands.sent > STARTING_TIME * self.rate:
            is_off = state["motor_state"]["mode"][: len(self.joints)] != MOTOR_ON
            if is_off.any():
                return f"the motor of {self.joints[is_off.argmax()]} is off, and ignores commands; restart the robot"
        return ""


def _silence(options: Options) -> str:
    advice = (
        "start the simulator with that robot and domain (its default is 1), and on cyclonedds 0.10"
        if options.interface in LOOPBACK
        else "check the cable, the robot's power, the model, the firewall, and that the address is in 192.168.123.0/24"
    )
    return f"no {options.model} sends its state on {options.interface}, in domain {options.domain}; {advice}"
