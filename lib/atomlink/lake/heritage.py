"""The earlier release whose folds a release inherits."""

from dataclasses import dataclass
from typing import Any

from atomlink.errors import InputError
from atomlink.lake.release import Release, Snapshot
from atomlink.lake.schemas import FOLD_ASSIGNMENTS, PAIRS


def last_by_concept(release: Release) -> Snapshot | None:
    """The latest pairs with folds by concept. An experiment may since have replaced the table."""
    latest = release.find(PAIRS)
    versions = (release.find(PAIRS, at) for at in range(latest.version, -1, -1)) if latest else ()
    return next((s for s in versions if s and s.manifest.recipe.settings["folds_by"] == "concept"), None)


@dataclass(frozen=True)
class Heritage:
    release: Release
    pairs: Snapshot
    test_fold: int

    @classmethod
    def of(cls, release: Release, pairs: Snapshot, test_fold: int) -> "Heritage":
        if FOLD_ASSIGNMENTS.name not in pairs.manifest.companion_versions:
            raise InputError(
                f"--previous: the folds of {release.name} go by pair, so its model has seen every concept "
                "and no fair test is left. Run it with pairs.folds_by=concept."
            )
        inherited = pairs.manifest.counts.get("heritage")
        if inherited and inherited["test_fold"] != test_fold:
            raise InputError(
                f"--previous: this line of releases tests on fold {inherited['test_fold']}, not {test_fold}."
            )
        return cls(release, pairs, test_fold)

    @classmethod
    def recorded(cls, heir: Release) -> "Heritage | None":
        """What the release has inherited before. A later `pairs` must not forget it."""
        pairs = last_by_concept(heir)
        if not pairs or not (record := pairs.manifest.counts.get("heritage")):
            return None
        release = Release(heir.location.parent / record["release"])
        earlier = release.find(PAIRS, record["version"])
        # With the earlier release deleted, the heir's own table still holds all that it inherited.
        return (
            cls(release, earlier, record["test_fold"])
            if earlier
            else _Orphaned(heir, pairs, record["test_fold"])
        )

    @property
    def folds(self) -> Snapshot:
        return self.release.companion(self.pairs, FOLD_ASSIGNMENTS)

    def record(self) -> dict[str, Any]:
        """`line` lists the pairs tables, oldest first, whose models have not seen the heir's test fold."""
        line = self.pairs.manifest.counts.get("heritage", {}).get("line", [])
        place = {"release": self.release.name, "version": self.pairs.version}
        return place | {"test_fold": self.test_fold, "line": [*line, self.pairs.fingerprint]}


class _Orphaned(Heritage):
    def record(self) -> dict[str, Any]:
        return self.pairs.manifest.counts["heritage"]
