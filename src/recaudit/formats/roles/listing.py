"""One folder's files, with the role that each seems to have, and the readings that these roles suggest."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from recaudit.errors import InputError
from recaudit.formats import vocabulary as known
from recaudit.formats.containers.datafile import DataFile
from recaudit.formats.roles.claims import RoleClaim, Trust
from recaudit.formats.roles.classify import CandidateFile, by_name_alone, classify
from recaudit.formats.roles.families import INTERACTION_ROLES, Family, Grouping, slot_of
from recaudit.formats.roles.filenames import HUB_DUMPS, FileName, could_be_data, data_set_prefixes
from recaudit.formats.roles.outline import Outline
from recaudit.formats.roles.reading import Reading
from recaudit.formats.settings import Role, Settings
from recaudit.formats.unread import Unread

_MOST_FILES_OPENED = 300  # in one folder; beyond that, only files with telling names are
_FOLD_WORDS = {"fold", "seed", "cv", "ua", "ub", "run", "ratio"}


def _is_fold(family: Family) -> bool:
    return all(word.isdecimal() or word in _FOLD_WORDS or len(word) == 1 for word in family.label)


def _is_test_if_alone(valid: RoleClaim) -> bool:
    return valid.name.has({"eval", "evaluation"}) or ".part2" in valid.file.source.lower()


def _distinctive(family: Family, families: Sequence[Family]) -> set[str]:
    """The words that a side file must have to belong to this data set and no other."""
    if len(families) == 1 and _is_fold(family):
        return set()
    own_words = set(family.label) - known.KNOWN
    return own_words or set(family.label)


def _side_claims_for(family: Family, families: Sequence[Family], sides: Sequence[RoleClaim]) -> list[RoleClaim]:
    """A file that bears a data set's name is that data set's. Any other is shared, if it fits."""
    chosen = []
    for claim in sides:
        words = set(claim.name.words)
        bearers = [other for other in families if other.label and _distinctive(other, families) <= words]
        bearers = [other for other in bearers if _distinctive(other, families)]
        longest = max((len(other.label) for other in bearers), default=0)
        if bearers:
            if family in bearers and len(family.label) == longest:
                chosen.append(claim)
            continue
        is_foreign = bool(family.label) and not _is_fold(family) and bool(words - known.KNOWN - {"2"})
        is_contested = len(families) > 1 and not all(map(_is_fold, families))
        is_doubtful = claim.trust != Trust.STATED and (is_contested or (is_foreign and claim.trust != Trust.SURE))
        chosen.append(replace(claim, trust=Trust.GUESS) if is_doubtful else claim)
    return chosen


def _doubt_about_nameless_parts(
    file: DataFile, parts: Sequence[DataFile], verdicts: Sequence[RoleClaim | Unread]
) -> Unread | None:
    """The parts of a tuple are known by their positions alone, so only the code that loads it can tell them apart."""
    claims = [verdict for verdict in verdicts if isinstance(verdict, RoleClaim)]
    if len(claims) < 2 or not all(part.member.isdecimal() for part in parts):
        return None
    holds = f"holds {len(parts)} parts without names"
    pairs = [claim for claim in claims if claim.role in INTERACTION_ROLES]
    if pairs:
        example = f'[files] {pairs[0].role} = "{pairs[0].file.source}"'
        return Unread(file.name, f"{holds}, and several could be interactions; {example} chooses one", relevant=True)
    if all(claim.trust == Trust.GUESS for claim in claims):
        return Unread(file.name, f"{holds}, as a model's weights do")
    return None


@dataclass(eq=False)
class Listing:
    name: str  # the folder's path within the release; for the root, the release's name
    files: list[DataFile]
    settings: Settings
    is_root: bool = False
    stated: dict[Role, DataFile] = field(default_factory=dict)  # the files that recaudit.toml names
    nearby: list[RoleClaim] = field(default_factory=list)  # side files of folders that hold no interactions

    def _verdicts(self, file: DataFile, prefixes: set[tuple[str, ...]], is_crowded: bool) -> list[RoleClaim | Unread]:
        def candidate(part: DataFile) -> CandidateFile:
            return CandidateFile(part, FileName.of(part, prefixes), Outline(part, self.settings.columns))

        whole = candidate(file)
        if (verdict := by_name_alone(whole)) is not None:
            return [verdict]
        if is_crowded and not whole.sounds_like_data:
            return [Unread(file.name, f"is one of over {_MOST_FILES_OPENED} files in its folder, and was not opened")]
        try:
            parts = file.members()
        except InputError:
            parts = [file]
        verdicts = [classify(whole if part is file else candidate(part)) for part in parts]
        if len(parts) > 1 and all(isinstance(verdict, Unread) for verdict in verdicts):
            relevant = any(isinstance(verdict, Unread) and verdict.relevant for verdict in verdicts)
            return [Unread(file.name, f"holds {len(parts)} parts, and nothing gives any of them a role", relevant)]
        doubt = _doubt_about_nameless_parts(file, parts, verdicts)
        return verdicts if doubt is None else [doubt]

    def _overruled(self, claim: RoleClaim) -> Unread | None:
        role = slot_of(claim)
        states_unsplit = "interactions" in self.stated and claim.role in INTERACTION_ROLES
        if self.settings.files.get(role) == "" or role in self.stated or states_unsplit:
            return Unread(claim.file.name, f"recaudit.toml's [files] rules it out for {role}")
        return None

    @cached_property
    def verdicts(self) -> list[RoleClaim | Unread]:
        """One for each file that could be data."""
        stated = {file.name for file in self.stated.values()}
        files = [file for file in self.files if could_be_data(file.source) and file.name not in stated]
        files = [file for file in files if file.source not in HUB_DUMPS]
        is_crowded = len(files) > _MOST_FILES_OPENED
        prefixes = set() if is_crowded else data_set_prefixes(files)
        verdicts: list[RoleClaim | Unread] = []
        for role, file in self.stated.items():
            verdicts.append(RoleClaim(file, FileName.of(file), role, Trust.STATED))
        for file in files:
            for verdict in self._verdicts(file, prefixes, is_crowded):
                overruled = self._overruled(verdict) if isinstance(verdict, RoleClaim) else None
                verdicts.append(overruled or verdict)
        return verdicts

    @property
    def claims(self) -> list[RoleClaim]:
        return [verdict for verdict in self.verdicts if isinstance(verdict, RoleClaim)]

    @property
    def side_claims(self) -> list[RoleClaim]:
        sides = [claim for claim in self.claims if claim.role not in INTERACTION_ROLES]
        return sorted(sides, key=lambda claim: claim.precedence)

    @property
    def _is_graph_completion(self) -> bool:
        """Benchmarks of knowledge graphs have train, valid and test too, but of triples."""
        roles = {claim.role for claim in self.claims}
        is_about_a_graph = {"entity_list", "relation_list"} <= roles or self.name.lower().split("/")[-1] == "kg"
        if self.stated or not is_about_a_graph or roles & {"user_list", "item_list", "graph"}:
            return False
        splits = [
            Outline(claim.file, self.settings.columns) for claim in self.claims if claim.role in INTERACTION_ROLES
        ]
        try:
            return all(outline.width == 3 and not outline.names_pairs for outline in splits)
        except InputError:
            return False

    def _bare_pairs_beside_ratings(self, claims: Sequence[RoleClaim]) -> list[RoleClaim]:
        """Where no name tells, the files with ratings or times are the interactions, and the others relations."""
        guesses = [claim for claim in claims if claim.trust == Trust.GUESS]
        bare = [claim for claim in guesses if not Outline(claim.file, self.settings.columns).has_ratings_or_times]
        return bare if len(bare) < len(guesses) else []

    @cached_property
    def grouping(self) -> Grouping:
        claims = [claim for claim in self.claims if claim.role in INTERACTION_ROLES]
        if self._is_graph_completion:
            grouping = Grouping([])
            grouping.unread = [Unread(claim.file.name, "holds triples, not interactions", True) for claim in claims]
            return grouping
        relations = self._bare_pairs_beside_ratings(claims)
        grouping = Grouping(claim for claim in claims if claim.trust != Trust.STATED and claim not in relations)
        reason = "holds pairs of ids beside a file of ratings, but nothing says of what"
        grouping.unread += [Unread(claim.file.name, reason, relevant=True) for claim in relations]
        stated = {claim.role: claim for claim in claims if claim.trust == Trust.STATED}
        if stated:
            # The stated files make one bundle, which files named like them complete, or else the plainest.
            labels = {claim.name.label for claim in stated.values()}
            rest = min(
                grouping.families,
                key=lambda family: (family.label not in labels, len(family.label)),
                default=Family(()),
            )
            others = {
                role: claim
                for role, claim in rest.files.items()
                if role != "interactions" or not stated.keys() & {"train"}
            }
            grouping.families = [Family((), others | stated, rest.behaviours)]
        return grouping

    @property
    def has_interactions(self) -> bool:
        return bool(self.grouping.families)

    @property
    def unread(self) -> list[Unread]:
        return [*(verdict for verdict in self.verdicts if isinstance(verdict, Unread)), *self.grouping.unread]

    def _bundle_name(self, family: Family, families: Sequence[Family]) -> str:
        if len(families) == 1:
            return self.name
        label = family.main.name.shown_label() or family.main.name.stem
        if sum((other.main.name.shown_label() or other.main.name.stem) == label for other in families) > 1:
            label = family.main.file.source
        return label if self.is_root else f"{self.name}/{label}"

    def _reading(self, family: Family, families: Sequence[Family]) -> Reading:
        behaviours = [replace(claim, role="behaviour") for claim in family.behaviours]
        own = _side_claims_for(family, families, self.side_claims)
        filled = {claim.role for claim in own if claim.trust != Trust.GUESS} | self.settings.files.keys()
        nearby = [claim for claim in self.nearby if claim.role not in filled]
        sides = sorted([*own, *behaviours], key=lambda claim: claim.precedence)
        sides += _side_claims_for(family, families, nearby)
        files = {role: family.files[role] for role in INTERACTION_ROLES if role in family.files}
        if "test" not in files and "valid" in files and _is_test_if_alone(files["valid"]):
            files["test"] = files.pop("valid")
        notes = []
        if ".part1." in family.main.file.source.lower():
            notes.append("numbered parts were taken for train, valid and test in that order; [files] states another")
        if family.main.trust == Trust.GUESS:
            notes.append(f"{family.main.file.source} was taken for interactions by its structure alone")
        return Reading(self._bundle_name(family, families), self.settings, files, tuple(sides), tuple(notes))

    @cached_property
    def readings(self) -> list[Reading]:
        """What names and structure suggest. Each layout picks out those that are its own."""
        families = [family for family in self.grouping.families if family.has_held_out or not family.is_held_out_only]
        return [self._reading(family, families) for family in families]

    def partial_reading(self) -> Reading:
        """The side files alone, for a release without interactions."""
        return Reading(self.name, self.settings, {}, tuple(self.side_claims))
