"""The part of boot.kernel_args that checks what the next boot gives the parameters of `kernel.modules.parameters`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gpupolicy.model import kernel_args
from gpupolicy.model.facts import BootEntry
from gpupolicy.model.module_parameters import full_name, is_same
from gpupolicy.model.reading import MissingError, known, need
from gpupolicy.model.site_stack import ModuleOption
from gpupolicy.rules.context import Context
from gpupolicy.rules.findings import Finding, about, as_warning, demanded, fail, ok


def check_module_options(context: Context, entry: BootEntry) -> Iterator[Finding]:
    """Check that neither modprobe.d nor the next command line contradicts a declared parameter."""
    of_operator = [known(driver.module) for driver in context.facts.drivers if context.job.operator_owns(driver)]
    for module, parameters in context.policy.kernel.module_parameters.items():
        if module in of_operator:
            yield ok(f"an operator gives {module} its parameters")
            continue
        for parameter, wanted in parameters.items():
            name = full_name(module, parameter)
            key = f"kernel.modules.parameters.{module}.{parameter}"
            yield from about(name, demanded(key, _check_option, context, entry, name, wanted))


def _check_option(context: Context, entry: BootEntry, name: str, wanted: str) -> Iterator[Finding]:
    """Check one parameter. On a running node a contradiction only warns, since a unit may set the value later."""
    facts = context.facts
    # modprobe passes the command line's value last, so that one wins.
    option = on_command_line(entry.args, name, entry.source)
    if option is None:
        option = need(facts.stack.module_options.get(name, facts.stack.why_not_read(name)))

    if option is None:
        is_given_now = not facts.is_image and kernel_args.named(need(facts.kernel.args), name)
        if is_given_now:
            message = f"the next boot ({entry.release}) loses {name}"
            yield as_warning(fail(message, wanted, "not given", entry.source))
        elif not facts.is_image:
            yield ok("nothing gives a declared module parameter another value at the next boot")
    elif is_same(option.value, wanted):
        yield ok(f"the next boot sets {name} to {wanted}", source=option.source)
    else:
        message = f"the next boot sets {name} to {option.value}"
        fix = f"Correct the value in {option.source}, and rebuild the initramfs or the boot loader's configuration."
        causes = ("kernel.module_parameters",)
        finding = fail(message, wanted, option.value or "empty", option.source, fix=fix, causes=causes)
        if not facts.is_image:
            finding = as_warning(finding)
        yield finding


def on_command_line(arguments: Sequence[str], name: str, source: str) -> ModuleOption | None:
    """Return the value of the last argument such as `nvidia_drm.modeset=1`. A bare name turns a switch on."""
    given = kernel_args.named(arguments, name)
    if not given:
        return None
    _, has_value, value = given[-1].partition("=")
    if kernel_args.REDACTED in value:
        raise MissingError(kernel_args.withheld(source))
    if not has_value:
        value = "1"
    return ModuleOption(value, source)
