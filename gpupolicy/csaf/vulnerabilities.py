"""Joins each vulnerability of a valid CSAF document with the products that it lists.

NVIDIA's product tree has a branch for each platform. A leaf below it has the product's name, and the leaf's `product`
has a version where CSAF expects a name:

    {"category": "architecture", "name": "Linux(R580)", "branches": [
      {"category": "product_version", "name": "Tesla", "product": {"name": "580.95.05", "product_id": "..."}}]}
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from gpupolicy.csaf import names
from gpupolicy.csaf.schema import STATUSES
from gpupolicy.model.cve import CVE_ID

_Json = Mapping[str, Any]


@dataclass(frozen=True)
class Product:
    """A leaf of the product tree: some versions of one product on one platform."""

    id: str
    name: str
    platform_name: str
    versions: str
    kind: str | None  # as names.product_kind gives it
    platform: names.Platform


@dataclass
class Vulnerability:
    """What a bulletin says of one CVE."""

    cve: str | None
    description: str = ""
    listed: list[tuple[str, Product]] = field(default_factory=list)  # each with its status, such as known_affected
    missing_ids: list[str] = field(default_factory=list)  # listed, but not in the tree
    ambiguous: list[Product] = field(default_factory=list)  # listed by an id that several products have
    scores: dict[str, float] = field(default_factory=dict)  # by product id

    def products(self, *kinds: str) -> list[Product]:
        """Return the listed products of these kinds, on any platform."""
        return [product for _, product in self.listed if product.kind in kinds]

    def score_of(self, products: Sequence[Product]) -> float | None:
        """Return the highest score of these products. If they have none, return that of the whole CVE."""
        own_scores = [self.scores[product.id] for product in products if product.id in self.scores]
        return max(own_scores or self.scores.values(), default=None)


def read(content: _Json) -> list[Vulnerability]:
    """Return a document's vulnerabilities. Several entries for one CVE become one."""
    products_by_id = defaultdict(list)
    for product in _leaves(content.get("product_tree", {}), platform_name=""):
        products_by_id[product.id].append(product)

    by_cve: dict[str | None, Vulnerability] = {}
    for entry in content.get("vulnerabilities", ()):
        cve = entry["cve"] if CVE_ID.fullmatch(entry.get("cve", "")) else None
        vulnerability = by_cve.setdefault(cve, Vulnerability(cve))
        vulnerability.description = vulnerability.description or _description(entry)
        _add_products(vulnerability, entry, products_by_id)
        _add_scores(vulnerability, entry)
    return list(by_cve.values())


def _leaves(parent: _Json, platform_name: str) -> Iterator[Product]:
    platform = names.parse_platform(platform_name)
    for branch in parent.get("branches", ()):
        if "product" in branch:
            kind = names.product_kind(branch["name"], platform)
            leaf = branch["product"]
            yield Product(leaf["product_id"], branch["name"], platform_name, leaf["name"], kind, platform)
        elif branch["category"] == "architecture":
            yield from _leaves(branch, branch["name"])
        else:
            yield from _leaves(branch, platform_name)


def _description(entry: _Json) -> str:
    for note in entry.get("notes", ()):
        if note["category"] in ("summary", "description"):
            return names.simplified(note["text"])
    return ""


def _add_products(vulnerability: Vulnerability, entry: _Json, products_by_id: Mapping[str, list[Product]]) -> None:
    for status in STATUSES:
        for product_id in dict.fromkeys(entry.get("product_status", {}).get(status, ())):
            products = products_by_id.get(product_id, [])
            if not products:
                vulnerability.missing_ids.append(product_id)
            elif len({(product.kind, product.platform) for product in products}) > 1:
                vulnerability.ambiguous += products
            else:
                vulnerability.listed += [(status, product) for product in products]


def _add_scores(vulnerability: Vulnerability, entry: _Json) -> None:
    for score in entry.get("scores", ()):
        if "cvss_v3" not in score:  # CVSS 2 has another scale
            continue
        for product_id in score["products"]:
            so_far = vulnerability.scores.get(product_id, 0.0)
            vulnerability.scores[product_id] = max(so_far, score["cvss_v3"]["baseScore"])
