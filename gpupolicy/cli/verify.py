"""`gpupolicy verify`: check that a report is the file that a key signed."""

from __future__ import annotations

import click

from gpupolicy.cli import options

NOT_VERIFIED = 1


@click.command("verify", short_help="Check that a report is unchanged, and that a key signed it.")
@click.argument("path", metavar="REPORT", type=options.PATH)
@click.option("--signature", required=True, type=options.PATH, metavar="FILE", help="What `gpupolicy sign` wrote.")
@click.option("--key", required=True, type=options.PATH, metavar="KEY.pub", help="The signer's public key, in PEM.")
@click.option(
    "--inputs",
    multiple=True,
    type=options.PATH,
    metavar="DIR",
    help="Also check that this folder has every signed file, policy, waiver file, site table and snapshot, "
    "unchanged. In the report's folder, a signed file must be at its signed path. May be repeated, and may be a file.",
)
@options.verbose
def command(path: str, signature: str, key: str, inputs: tuple[str, ...], verbose: bool) -> None:
    """Check that a report is unchanged, and that a key signed it.

    REPORT is any file that the signature covers, also under another name. Only that file is checked:
    for a whole folder, add --inputs. A good signature does not mean that the hosts are compliant.

    \b
    Exit codes: 0 verified, 1 a file or the signature was changed or another key signed, 2 bad input.

    \b
    Example:
      gpupolicy verify q3.json --signature q3.dsse.json --key key.pub
    """
    from gpupolicy.cli.output import screen, write_lines
    from gpupolicy.signing import view
    from gpupolicy.signing.verify import verify

    verification = verify(path, signature, key, inputs)
    write_lines(view.of_verification(verification, screen(verbose=verbose)))
    if not verification.is_good:
        raise SystemExit(NOT_VERIFIED)
