"""Group a folder's files of interactions into data sets: which test file goes with which training file."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import cast

from recaudit.formats import vocabulary as known
from recaudit.formats.roles.claims import RoleClaim, Trust
from recaudit.formats.settings import Role
from recaudit.formats.unread import Unread

Label = tuple[str, ...]

INTERACTION_ROLES: tuple[Role, ...] = (
    "train", "valid", "test", "interactions", "valid_history", "test_history", "valid_negatives", "test_negatives",
)  # fmt: skip


@dataclass
class Family:
    """The files of one data set or fold."""

    label: Label
    files: dict[Role, RoleClaim] = field(default_factory=dict)
    behaviours: list[RoleClaim] = field(default_factory=list)
    rivals: list[tuple[RoleClaim, RoleClaim]] = field(default_factory=list)  # each with the file taken in its place

    @property
    def main(self) -> RoleClaim:
        return next(self.files[role] for role in INTERACTION_ROLES if role in self.files)

    @property
    def is_held_out_only(self) -> bool:
        return "train" not in self.files and "interactions" not in self.files

    @property
    def has_held_out(self) -> bool:
        return "test" in self.files or "valid" in self.files


def slot_of(claim: RoleClaim) -> Role:
    """The role under which a family keeps the file, such as test_history."""
    if claim.part in ("history", "negatives"):
        return cast(Role, f"{claim.role}_{claim.part}")
    return claim.role


def _are_related(first: Label, second: Label) -> bool:
    return set(first) <= set(second) or set(second) <= set(first)


def _without_behaviours(label: Label) -> Label:
    return tuple(word for word in label if word not in known.BEHAVIOURS)


def _is_behaviour_of(label: Label, host: Label) -> bool:
    return label != _without_behaviours(label) and _without_behaviours(label) == _without_behaviours(host)


def _host_order(family: Family) -> tuple[bool, int, Label]:
    """The plainest name first, and among behaviours the one that papers predict."""
    is_other_behaviour = bool(set(family.label) & (known.BEHAVIOURS - known.TARGET_BEHAVIOURS))
    return is_other_behaviour, len(family.label), family.label


def _with_parts_joined(families: list[Family]) -> list[Family]:
    """train_0 and train_1 are shards, unless test_0 and test_1 make them folds. So are ratings_0 and ratings_1."""
    runs: dict[tuple[Label, Role], list[Family]] = {}
    for family in families:
        if len(family.files) == 1 and family.label and family.label[-1].isdecimal():
            runs.setdefault((family.label[:-1], next(iter(family.files))), []).append(family)
    for (label, role), run in runs.items():
        run.sort(key=lambda family: int(family.label[-1]))
        numbers = [int(family.label[-1]) for family in run]
        is_consecutive = numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(run)))
        has_whole = any(family.label == label and role in family.files for family in families)
        # People number data sets from 1, and programs number shards from 0.
        could_be_shards = role == "train" or (role == "interactions" and numbers[0] == 0)
        if could_be_shards and len(run) > 1 and is_consecutive and not has_whole:
            first = run[0].main
            joined = replace(first, file=replace(first.file, shards=tuple(family.main.file for family in run)))
            families = [family for family in families if family not in run]
            families.append(Family(label, {role: joined}))
    return families


class Grouping:
    def __init__(self, claims: Iterable[RoleClaim]) -> None:
        self.unread: list[Unread] = []
        claims = sorted(claims, key=lambda claim: (claim.part != "target", claim.precedence))
        self.families = self._by_label([claim for claim in claims if claim.role != "interactions"])
        unsplit = self._by_label([claim for claim in claims if claim.role == "interactions"])
        rivals = [rival for family in (*self.families, *unsplit) for rival in family.rivals]
        self.families = _with_parts_joined(self.families)
        unsplit = _with_parts_joined(unsplit)
        self._give_homes_to_held_out(unsplit)
        self._settle_lone_training_files()
        self._settle_unsplit(unsplit)
        self._pass_over_rivals(rivals)
        self.families.sort(key=lambda family: family.main.file.name)

    def _pass_over(self, claim: RoleClaim, taken: RoleClaim, *, relevant: bool = True) -> None:
        role = slot_of(claim)
        reason = f"could be the {role} file too, but {taken.file.source} was taken; [files] {role} chooses another"
        self.unread.append(Unread(claim.file.name, reason, relevant))

    def _pass_over_rivals(self, rivals: list[tuple[RoleClaim, RoleClaim]]) -> None:
        """Where the file that was preferred went unread too, its reason holds for both."""
        reasons = {unread.name: unread for unread in self.unread}
        for claim, taken in rivals:
            if taken.file.name in reasons:
                self.unread.append(replace(reasons[taken.file.name], name=claim.file.name))
            else:
                self._pass_over(claim, taken)

    def _by_label(self, claims: list[RoleClaim]) -> list[Family]:
        groups: dict[Label, list[RoleClaim]] = {}
        for claim in claims:
            is_usual_unsplit = claim.role == "interactions" and claim.trust == Trust.SURE and claim.rank >= 0
            label = claim.name.label
            if claim.part == "negatives":
                label = tuple(word for word in label if word not in known.SAMPLED)
            groups.setdefault(() if is_usual_unsplit else label, []).append(claim)
        return [self._family(label, group) for label, group in groups.items()]

    def _family(self, label: Label, claims: list[RoleClaim]) -> Family:
        # Where the splits are stored twice, those of one kind of file belong together.
        suffixes = [{claim.name.suffix for claim in claims if claim.role == role} for role in ("train", "test")]
        shared = suffixes[0] & suffixes[1]
        family = Family(label)
        for claim in sorted(claims, key=lambda claim: bool(shared) and claim.name.suffix not in shared):
            taken = family.files.setdefault(slot_of(claim), claim)
            if taken is not claim:
                family.rivals.append((claim, taken))
        for split in ("valid", "test"):
            history = cast(Role, f"{split}_history")
            if history in family.files and split not in family.files:
                family.files[split] = family.files.pop(history)
        return family

    def _host_for(self, stray: Family, unsplit: list[Family]) -> Family | None:
        trained = sorted((family for family in self.families if "train" in family.files), key=_host_order)
        related = [
            family for family in trained
            if _are_related(_without_behaviours(family.label), _without_behaviours(stray.label))
        ]  # fmt: skip
        related.sort(key=lambda family: (family.label != stray.label, not family.files.keys().isdisjoint(stray.files)))
        if related:
            return related[0]
        if len(trained) == 1 and not trained[0].has_held_out and len(self.families) == 2:
            return trained[0]
        wholes = sorted((family for family in unsplit if _are_related(family.label, stray.label)), key=_host_order)
        wholes.sort(key=lambda family: family.label != stray.label)
        return wholes[0] if wholes else None

    def _give_homes_to_held_out(self, unsplit: list[Family]) -> None:
        for stray in sorted((family for family in self.families if family.is_held_out_only), key=_host_order):
            host = self._host_for(stray, unsplit)
            if host is None:
                continue
            self.families.remove(stray)
            for role, claim in stray.files.items():
                taken = host.files.setdefault(role, claim)
                if taken is not claim:
                    self._pass_over(claim, taken)
        for family in [family for family in unsplit if family.has_held_out]:
            unsplit.remove(family)
            self.families.append(family)

    def _settle_lone_training_files(self) -> None:
        for lone in sorted(self.families, key=_host_order, reverse=True):
            if list(lone.files) != ["train"]:
                continue
            hosts = sorted((family for family in self.families if family is not lone), key=_host_order)
            hosts = [family for family in hosts if family.has_held_out or _host_order(family) < _host_order(lone)]
            behaving = [family for family in hosts if _is_behaviour_of(lone.label, family.label)]
            related = [family for family in hosts if _are_related(lone.label, family.label) and "train" in family.files]
            if behaving:
                behaving[0].behaviours += [lone.main, *lone.behaviours]
            elif related:
                self._pass_over(lone.main, related[0].main)
            else:
                continue
            self.families.remove(lone)

    def _settle_unsplit(self, unsplit: list[Family]) -> None:
        for whole in sorted(unsplit, key=lambda family: (family.main.trust, _host_order(family))):
            claim = whole.main
            behaving = [family for family in self.families if _is_behaviour_of(whole.label, family.label)]
            rival = self._rival_of(whole)
            if behaving:
                for family in behaving:
                    family.behaviours.append(claim)
            elif rival is None:
                self.families.append(whole)
            elif "interactions" in rival.files and not rival.has_held_out:
                self._pass_over(claim, rival.main)
            else:
                is_same_data = set(whole.label) <= set(rival.label)
                reason = "holds unsplit pairs, and the splits beside it were read; [files] interactions chooses it"
                self.unread.append(Unread(claim.file.name, reason, relevant=not is_same_data))

    def _rival_of(self, whole: Family) -> Family | None:
        """The data set that an unsplit file is another form of, or a detail of."""
        is_atomic = whole.main.name.suffix == ".inter"
        for family in self.families:
            if family.label == whole.label:
                return family
            words = tuple(word for word in family.label if not word.isdecimal() and word != "fold")
            if not is_atomic and (_are_related(family.label, whole.label) or not words):
                return family
        return None
