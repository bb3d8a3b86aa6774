"""`pytest --every-flag`: each flag must be given to a command that then works, in a test that passes."""

import click
import pytest

from imgconv.cli.main import COMMANDS, cli

PROPERTY = "flags"


class FlagCoverage:
    def __init__(self):
        self.used = set()

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and report.passed:
            self.used.update(flag for name, flags in report.user_properties if name == PROPERTY for flag in flags)

    def unused(self):
        options = [param for name in COMMANDS for param in cli.get_command(None, name).params]
        shown = [option for option in options if isinstance(option, click.Option) and not option.hidden]
        return sorted({option.opts[-1] for option in shown if not self.used & {*option.opts, *option.secondary_opts}})

    def pytest_sessionfinish(self, session):
        if self.unused():
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        if self.unused():
            terminalreporter.write_line(f"no test uses {', '.join(self.unused())}", red=True)
