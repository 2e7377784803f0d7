"""Runs the user's program, whose input, output and signals stay its own."""

import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence

from cudabuiltins.model.errors import Error, cause_of
from cudabuiltins.model.results import Exit

#: A terminal sends the first two to the program as well.
_SIGNALS = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP)


def execute(
    command: Sequence[str],
    environment: Mapping[str, str],
    output_to_errors: bool,
    meanwhile: Callable[[], object],
) -> Exit:
    output = 2 if output_to_errors else None
    try:
        program = subprocess.Popen(command, env=os.environ | environment, stdout=output, close_fds=False)
    except OSError as error:
        raise Error(f"cannot start `{command[0]}`: {cause_of(error)}") from None
    watched = {*_SIGNALS, signal.SIGCHLD}
    before = signal.pthread_sigmask(signal.SIG_BLOCK, watched)
    try:
        meanwhile()
        while program.poll() is None:
            came = signal.sigwaitinfo(watched)
            if came.si_signo != signal.SIGCHLD and not _has_it_too(came):
                program.send_signal(came.si_signo)
        while signal.sigtimedwait(watched, 0):
            pass
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    status = program.returncode
    return Exit(status) if status >= 0 else Exit(128 - status, _name_of(-status))


def _has_it_too(came: signal.struct_siginfo) -> bool:
    """One that no process sent comes from the terminal, which signals the whole foreground group."""
    return came.si_pid == 0 and came.si_signo in _SIGNALS[:2]


def _name_of(number: int) -> str:
    return signal.Signals(number).name if number in list(signal.Signals) else f"signal {number}"
