"""The demo's steps: check the files, start the services, publish, consume, report, serve."""

import io
import sys
from contextlib import ExitStack, closing, redirect_stderr, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from subprocess import DEVNULL
from tempfile import TemporaryDirectory

from reviewpulse.demo.children import Commands
from reviewpulse.demo.sample import write_sample
from reviewpulse.errors import ServiceError, UsageError
from reviewpulse.files import ReadOptions, read_reviews
from reviewpulse.files.flags import as_arguments
from reviewpulse.files.tally import SOME_ROWS_REFUSED, say
from reviewpulse.local import Services, free_port
from reviewpulse.local.ports import LOOPBACK, is_free, require_free

DASHBOARD_PORT = 8765


@dataclass(frozen=True)
class Demo:
    files: list[str]
    reading: ReadOptions
    data_dir: Path | None
    model: str | None

    def run(self, dashboard: bool, port: int | None) -> int:
        """Returns the exit status: 0, or that of `publish` if it refused some rows."""
        self._check_files()
        if dashboard and port:
            require_free(port, "The dashboard")
        with TemporaryDirectory(prefix="reviewpulse-demo-") as temporary, ExitStack() as running:
            scratch = Path(temporary)
            services, files = self._choose_data(scratch)
            # The commands are stopped first, while the services that they talk to still run.
            servers, children = running.enter_context(ExitStack()), running.enter_context(ExitStack())
            commands = Commands(services, self.model, children)

            # A first run compiles the model's code, which can happen while Kafka starts.
            warm_up_review = scratch / "warm-up.jsonl"
            warm_up_review.write_text('{"text": "It works. I like it."}\n')
            warm_up = commands.start("score", str(warm_up_review), stdout=DEVNULL, stderr=DEVNULL)
            say("Starting Kafka and Redis.")
            servers.enter_context(services)

            status = self._publish(commands, files) if files else 0
            warm_up.process.wait()
            commands.finish(commands.start("consume", "--until-idle", stdout=2))
            commands.finish(commands.start("report"))
            if dashboard:
                _serve(
                    commands, services, port or (DASHBOARD_PORT if is_free(DASHBOARD_PORT) else free_port())
                )
        return status

    def _check_files(self) -> None:
        """Raise what `publish` would about a missing file or its columns, before anything is fetched."""
        if not self.files and as_arguments(self.reading):
            raise UsageError("Flags such as --column and --product describe a file, but none was given.")
        for name in self.files:
            path = Path(name)
            if name == "-":
                if sys.stdin.isatty():
                    raise UsageError("'-' stands for a pipe, as in: cat reviews.csv | reviewpulse demo -")
            elif not (path.is_fifo() or path.is_char_device()):  # Those can be read only once.
                with redirect_stderr(io.StringIO()):
                    next(read_reviews([name], self.reading), None)

    def _choose_data(self, scratch: Path) -> tuple[Services, list[str]]:
        """The services and the files to publish. The sample only ever goes into a temporary folder."""
        if self.data_dir:
            kept = Services(self.data_dir, free_port(), free_port())
            if self.files or kept.kafka.has_run:
                return kept, self.files
            say(f"{self.data_dir} has no reviews yet, and the sample won't be kept there.")
        temporary = Services(scratch, free_port(), free_port())
        if self.files:
            return temporary, self.files
        say("Using the built-in sample: model-written reviews of invented products.")
        return temporary, [str(write_sample(scratch / "sample.jsonl"))]

    def _publish(self, commands: Commands, files: list[str]) -> int:
        # A file may be one of our own descriptors: stdin, or the shell's <(...).
        stdin = DEVNULL if sys.stdin.isatty() else None
        arguments = [*as_arguments(self.reading), "--", *files]
        publish = commands.start("publish", *arguments, stdin=stdin, stdout=2, close_fds=False)
        return commands.finish(publish, allowed=(0, SOME_ROWS_REFUSED))


def _serve(commands: Commands, services: Services, port: int) -> None:
    """Run the dashboard, and a consumer that keeps it current, until Ctrl-C."""
    children = {
        "dashboard": commands.start("serve", f"--port={port}", stdout=DEVNULL),
        "consumer": commands.start("consume", stdout=2),
    }

    def one_has_stopped() -> bool:
        return any(child.process.poll() is not None for child in children.values())

    with suppress(KeyboardInterrupt):
        services.watch(until=lambda: one_has_stopped() or _answers(port))
        if not one_has_stopped():
            print(f"\nThe dashboard is ready at http://{LOOPBACK}:{port}/", flush=True)
            say(f"Other commands reach it with --kafka {services.kafka.address} --redis {services.redis.url}")
            say("Ctrl-C stops everything.")
        services.watch(until=one_has_stopped)
        name = next(name for name, child in children.items() if child.process.returncode is not None)
        raise ServiceError(f"The {name} stopped with status {children[name].process.returncode}.")


def _answers(port: int) -> bool:
    # Not urllib, which would send this to the user's HTTP proxy.
    with closing(HTTPConnection(LOOPBACK, port, timeout=2)) as connection:
        try:
            connection.request("GET", "/healthz")
            return connection.getresponse().status == 200
        except (OSError, HTTPException):
            return False
