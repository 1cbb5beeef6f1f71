"""From two sides to a report. No effects here."""

from collections.abc import Iterable
from dataclasses import replace

from trimtab.api.meta import Ref
from trimtab.preview.diff.addons import of_addon_update, of_deleted_addon, of_unselected
from trimtab.preview.diff.fates import Fate, Fates, is_marked_to_stay
from trimtab.preview.diff.model import Id, Maker, Member, Role, Side, is_hidden
from trimtab.preview.diff.owners import is_paused
from trimtab.preview.diff.redaction import Redaction
from trimtab.preview.diff.releases import NO_UPGRADE, is_at_rest, move_of, release_consequences
from trimtab.preview.diff.removals import removals
from trimtab.preview.diff.report import Action, Baseline, Change, Consequence, Effect, Report
from trimtab.preview.diff.shapes import outline, stem_of
from trimtab.preview.diff.unknowns import resealed, unknown_units
from trimtab.preview.diff.updates import about, of_images, of_update


def compare(old: Side, new: Side, baseline: Baseline, also: Iterable[Consequence] = ()) -> Report:
    return _Comparison(old, new, also).report(baseline)


class _Comparison:
    def __init__(self, old: Side, new: Side, also: Iterable[Consequence]) -> None:
        self._old, self._new = old, new
        self._fates = Fates(old, new)
        self._changes: dict[Id, Change] = {}
        self._consequences = list(also)
        self._redactions: dict[Id, Redaction] = {}
        self._resealed = resealed(old, new)
        self._succeeded: set[Id] = set()

    def report(self, baseline: Baseline) -> Report:
        old, new = self._old, self._new
        for maker in new.makers.values():
            if maker.is_known and not is_hidden(maker, new, old):
                self._compare_members(maker)
        self._dispose()
        self._consequences += release_consequences(old, new, self._fates)
        self._consequences += of_unselected(old, new)
        unknown, doubts = unknown_units(old, new, self._resealed)
        ranks = list(Effect)
        consequences = sorted(
            dict.fromkeys(map(self._finished, (*self._consequences, *doubts))),
            key=lambda each: (ranks.index(each.effect), not each.danger, each.unit, each.subject),
        )
        changes = sorted(self._changes.values(), key=lambda each: (each.unit, each.subject))
        names = [self._redaction(each).id(each) for each in sorted(unknown)]
        return Report(baseline, consequences, changes, names)

    def _compare_members(self, maker: Maker) -> None:
        before = self._old.makers.get(maker.id)
        found, differing = list[Consequence](), 0
        move = None if is_paused(maker) else move_of(before, maker)
        renamed = {each.ref.name for each in self._resealed if stem_of(each.ref)}
        for ref, member in maker.members.items():
            id_ = Id(maker.cluster, ref)
            own = before.members.get(ref) if before and before.cluster == maker.cluster else None
            same = self._old.present.get(id_) or own or self._old.find(id_)
            earlier = same or self._predecessor(before, maker, ref)
            if earlier is None:
                differing += 1
                self._note(Action.ADDED, id_, maker, None, member)
                continue
            change = None
            if earlier.obj != member.obj:
                differing += 1
                change = self._note(Action.CHANGED, id_, maker, earlier, member)
            if member.role is not Role.OBJECT:
                continue
            if move and before and own and not is_marked_to_stay(before, own):
                message = f"{maker.id} is uninstalled and installed again"
                found.append(about(id_, own, maker, Fate(Effect.RECREATED, "reinstalled", message)))
                found += of_images(id_, maker, change)
            elif earlier.obj["metadata"].get("name") == member.obj["metadata"].get("name"):
                found += of_update(id_, maker, earlier, member, change, renamed)
                found += of_addon_update(id_, maker, earlier, member)
        if idle := _why_idle(before, maker) if differing else None:
            found = [Consequence(Effect.NOT_APPLIED, idle[0], maker.id, maker.id, idle[1])]
        if not is_paused(maker) or idle:
            self._consequences += found

    def _predecessor(self, before: Maker | None, now: Maker, ref: Ref) -> Member | None:
        if before is None or (stem := stem_of(ref)) is None:
            return None
        for other, member in before.members.items():
            id_ = Id(before.cluster, other)
            if stem_of(other) == stem and other not in now.members and id_ not in self._succeeded:
                self._succeeded.add(id_)
                return member
        return None

    def _dispose(self) -> None:
        found = removals(self._old, self._new, self._fates, self._succeeded)
        for id_, (maker, fate) in found.items():
            member = maker.members[id_.ref]
            if member.role is not Role.HOOK:
                self._consequences.append(about(id_, member, maker, fate))
            if fate.effect is Effect.DELETED:
                self._consequences += of_deleted_addon(id_, maker, member)
            unit = self._old.makers.get(id_)
            is_swept = fate.effect is Effect.DELETED and id_ in self._new.makers
            if is_swept and unit and unit.release and not is_paused(unit):
                message = f"release {unit.release.key} goes with its HelmRelease"
                self._consequences.append(
                    Consequence(Effect.UNINSTALLED, "removed", id_, id_, message)
                )
            if id_ not in self._new.makers_of:
                action = Action.DELETED if fate.effect is Effect.DELETED else Action.KEPT
                # A live object may hold decrypted values that no file marks as such any more.
                shown = Member(outline(member.obj), member.role) if self._old.is_live else member
                self._note(action, id_, maker, shown, None)

    def _note(
        self, action: Action, id_: Id, maker: Maker, before: Member | None, after: Member | None
    ) -> Change:
        earlier = (each.id for each in self._old.makers_of.get(id_, ()))
        redaction = self._redaction(maker.id, *earlier)
        if id_ in self._old.makers or id_ in self._new.makers:
            # A unit's manifest may spell out the values of the Secrets that it makes.
            redaction = replace(redaction, secrets=redaction.secrets | self._redaction(id_).secrets)
        shown = redaction.pair(before.obj if before else None, after.obj if after else None)
        is_hook = any(each.role is Role.HOOK for each in (before, after) if each)
        change = Change(action, redaction.id(id_), redaction.id(maker.id), *shown, is_hook)
        self._changes.setdefault(id_, change)
        return change

    def _redaction(self, *units: Id) -> Redaction:
        for id_ in units:
            if id_ not in self._redactions:
                found = (side.makers.get(id_) for side in (self._old, self._new))
                self._redactions[id_] = Redaction.of(filter(None, found))
        each_ones = [self._redactions[id_] for id_ in set(units)]
        secrets = frozenset[str]().union(*(each.secrets for each in each_ones))
        return Redaction(secrets, any(each.hides_digests for each in each_ones))

    def _finished(self, consequence: Consequence) -> Consequence:
        """With what it takes along, and masked."""
        takes = self._fates.taken_by(consequence.subject) if consequence.danger else []
        others = (m.id for id_ in takes for m in self._old.makers_of.get(id_, ()))
        redaction = self._redaction(consequence.unit, *others)
        return replace(
            consequence,
            subject=redaction.id(consequence.subject),
            unit=redaction.id(consequence.unit),
            message=redaction.text(consequence.message),
            takes=tuple(map(redaction.id, takes)),
            before=redaction.text(consequence.before),
            after=redaction.text(consequence.after),
        )


def _why_idle(before: Maker | None, now: Maker) -> tuple[str, str] | None:
    if is_paused(now):
        return "suspended", "it is suspended, so its changes wait"
    if is_at_rest(before, now):
        return "no-upgrade", NO_UPGRADE
    return None
