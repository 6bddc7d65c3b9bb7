"""Turns the products that a vulnerability lists into rows: its fixed versions, and what is not certain."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from gpupolicy.csaf import names, wordings
from gpupolicy.csaf.rows import Row
from gpupolicy.csaf.vulnerabilities import Product, Vulnerability
from gpupolicy.knowledge.bulletins import DRIVER_COMPONENTS, branch_of
from gpupolicy.model.version import version_key

_Listed = list[tuple[str, Product]]
_FIXED = ("fixed", "first_fixed")
_AFFECTED = "known_affected"
_HARMLESS = ("known_not_affected", "recommended")


def rows_of(vulnerability: Vulnerability, title_components: Sequence[str]) -> Iterator[Row]:
    """Yield a vulnerability's rows. What cannot be placed counts against the components in the bulletin's title."""
    for component in names.COMPONENTS:
        yield from _component_rows(vulnerability, component)
    for status, product in vulnerability.listed:
        if status not in _HARMLESS:
            yield from _unknown_name_rows(vulnerability, product, title_components)
    for product in vulnerability.ambiguous:
        for component in _possible_components(product, title_components):
            yield unread_row(vulnerability, component, "several products have the same id", quote=product.id)
    for product_id in vulnerability.missing_ids:
        for component in title_components:
            yield unread_row(vulnerability, component, "a product's id is not in the product tree", quote=product_id)


def unread_row(
    vulnerability: Vulnerability,
    component: str,
    reason: str,
    branches: Sequence[int] = (),
    products: Sequence[Product] = (),
    quote: str | None = None,
) -> Row:
    """Return the row that says why a fix is not known. It has the score of `products`, or else that of the CVE."""
    return Row(
        component,
        unread=reason,
        branches=tuple(sorted(branches)) if component in DRIVER_COMPONENTS else (),
        part=names.optional_part(component, vulnerability.description),
        cves={vulnerability.cve: vulnerability.score_of(products)} if vulnerability.cve else {},
        quote=quote,
    )


def driver_branch(product: Product) -> int | None:
    """Return a driver's branch. Its platform names it, or else its version does."""
    return product.platform.branch or wordings.mentioned_branch(product.versions)


def _possible_components(product: Product, title_components: Sequence[str]) -> Sequence[str]:
    """Return the components that a product may be on Linux."""
    if product.platform.is_linux is False:
        return ()
    if product.kind is None:
        by_platform = DRIVER_COMPONENTS if product.platform.branch else ()  # only drivers are listed by branch
        return names.components_in(product.name) or title_components or by_platform
    if product.kind in names.COMPONENTS:
        return (product.kind,)
    return ()


def _unknown_name_rows(
    vulnerability: Vulnerability, product: Product, title_components: Sequence[str]
) -> Iterator[Row]:
    if product.kind is None:
        reason, quote = "a product has an unknown name", product.name
    elif product.platform.is_linux is None:
        reason, quote = "a product has an unknown platform", product.platform_name
    else:
        return
    branches = [product.platform.branch] if product.platform.branch else []
    for component in _possible_components(product, title_components):
        yield unread_row(vulnerability, component, reason, branches, quote=quote)


def _component_rows(vulnerability: Vulnerability, component: str) -> Iterator[Row]:
    by_platform: dict[str, _Listed] = defaultdict(list)
    products = []
    for status, product in vulnerability.listed:
        if product.kind == component and product.platform.is_linux and status not in _HARMLESS:
            by_platform[product.platform_name].append((status, product))
            products.append(product)
    if products and not vulnerability.cve:
        yield unread_row(vulnerability, component, "a vulnerability has no CVE id")
        return

    fixes_by_line: dict[int | str | None, set[str]] = defaultdict(set)  # by driver branch, or by a tool's series
    for listed in by_platform.values():
        try:
            fixed = _certain_fix(component, listed)
        except wordings.UncertainError as error:
            yield unread_row(vulnerability, component, error.reason, _branches_in_doubt(listed), products, error.quote)
            continue
        line = branch_of(fixed) if component in DRIVER_COMPONENTS else listed[0][1].platform.series
        fixes_by_line[line].add(fixed)

    certain = set()
    for line, fixes in fixes_by_line.items():
        if len({version_key(fixed) for fixed in fixes}) == 1:
            certain.add(min(fixes))
            continue
        reason = "the platforms have different fixed versions"
        branches = [line] if isinstance(line, int) else []
        yield unread_row(vulnerability, component, reason, branches, products, ", ".join(sorted(fixes)))
    if certain and vulnerability.cve:
        yield Row(
            component,
            fixed=tuple(sorted(certain, key=version_key)),
            part=names.optional_part(component, vulnerability.description),
            cves={vulnerability.cve: vulnerability.score_of(products)},
        )


def _certain_fix(component: str, listed: _Listed) -> str:
    """Return the fixed version on one platform. Raises UncertainError."""
    fixed_texts = []
    affected_texts = []
    for status, product in listed:
        if status in _FIXED:
            fixed_texts.append(product.versions)
        elif status == _AFFECTED:
            affected_texts.append(product.versions)
        else:
            raise wordings.UncertainError(f"a product has the status {status}")
    return wordings.certain_fix(component, listed[0][1].platform, fixed_texts, affected_texts)


def _branches_in_doubt(listed: _Listed) -> list[int]:
    """Return the branches that the platform and the affected versions name. If they name none, it may be any."""
    branches = set()
    for status, product in listed:
        branches.add(product.platform.branch)
        if status not in _FIXED:
            branches.add(wordings.mentioned_branch(product.versions))
    return [branch for branch in branches if branch]
