"""Puts the readings of a report together as a draft job."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from app.errors import InputError
from app.intake.checks import HANG_SECONDS, expected_output, kind_of, rules_of, symptom_of
from app.intake.cleaning import INPUT
from app.intake.commands import Attempt, choose, find_attempts
from app.intake.downloads import Sites
from app.intake.filters import read_filtering
from app.intake.gpus import is_architecture, read_gpu
from app.intake.links import Archive, Material, find_links, follow, issue_at
from app.intake.model import (
    GUESS,
    MAX_REPORT_CHARACTERS,
    MAX_REPORT_LINES,
    MAX_TITLE_CHARACTERS,
    Draft,
    Missing,
    Reported,
)
from app.intake.passages import Passage, heading_of, read_passages, tidy, unwrap_mail
from app.intake.proposals import Proposer
from app.intake.readings import Reading, Readings, inputs_of
from app.intake.scripts import foreign_target
from app.intake.sources import Source, absent_headers, find_sources, is_whole, job_files, match_sources
from app.intake.symptoms import Complaint, read_symptom, read_tool
from app.intake.versions import read_versions
from app.model.gpu.offload import compiles
from app.model.patterns import per_line
from app.model.shell import commands_in
from app.model.spec import MAX_ALTERNATIVES
from app.model.submission import Submission
from app.model.value import explain

_NEEDS_A_CHECK = ("wrong-result", "missed-optimisation")
_SHOWS_BY_ITSELF = ("crash", "assertion", "error", "hang")
_MOST_REPLIES, _LONGEST_REPLY = 30, 65_536
_MOST_RIVALS = 2
_WAS_BETTER = r"(?i)regress|used to|no longer|previous|\bsince\b|anymore"


def draft_report(
    title: str, body: str, *, offline: bool = False, comment: str = "", replies: Sequence[str] = ()
) -> Draft:
    """Runs nothing. Unless `offline`, it follows links to allowed hosts, which can take some seconds.

    What a `comment` on the report holds comes before what the report does. Its `replies` add only further inputs.
    """
    _check_size(title, body)
    sites = Sites.read()
    offline = offline or not sites.follow_links
    issue = issue_at(body, sites, offline=offline)
    found_title, body, replies = issue or (*unwrap_mail(tidy(body)), replies)
    title, body = " ".join(tidy(title.strip() or found_title).split()), tidy(body)
    _check_size(title, body)
    passages = [Passage("prose", title, place="the title"), *read_passages(tidy(comment), "the comment")]
    passages += read_passages(body)
    said = [tidy(reply) for reply in replies[:_MOST_REPLIES] if len(reply) <= _LONGEST_REPLY]
    links, linked = find_links("\n".join([comment, body, *said]), sites), Material()
    if links and {"source", "command"} & {*_Drafter(title, passages, linked, []).draft().missing}:
        skipped = Material(notes=[f"{link.url} was not followed." for link in links[:10]])
        linked = skipped if offline else follow(links, sites)
    in_replies = [passage for reply in said for passage in read_passages(reply, "a reply")]
    return _Drafter(title, passages, linked, in_replies).draft()


def _check_size(title: str, body: str) -> None:
    if len(title) > MAX_TITLE_CHARACTERS:
        raise InputError(f"The title exceeds {MAX_TITLE_CHARACTERS} characters; shorten it.", "title")
    if len(body) > MAX_REPORT_CHARACTERS or max(body.count("\n"), body.count("\r")) > MAX_REPORT_LINES:
        raise InputError(
            f"The report exceeds {MAX_REPORT_CHARACTERS:,} characters or {MAX_REPORT_LINES:,} lines; "
            "give its large files to the job itself."
        )


class _Drafter:
    def __init__(self, title: str, passages: Sequence[Passage], linked: Material, replies: Sequence[Passage]) -> None:
        self.passages = [*passages, *linked.passages]
        # A reply's file may have the name of the report's own.
        reduced = [replace(source, named=False) for source in find_sources(replies) if is_whole(source)]
        self.sources = find_sources(self.passages) + linked.sources + reduced
        self.filtering = read_filtering(self.passages, self.sources)
        if self.filtering:
            self.sources = self.filtering.sources + linked.sources
        title = title or heading_of(passages)
        self.job: dict[str, Any] = {"title": title[:300]} if title else {}
        self.origins: dict[str, str] = {}
        self.notes, self.unread = list(linked.notes), linked.notes
        self.archive = linked.archive
        self.why_no_input: str | None = None
        self.missing: list[Missing] = []

    def draft(self) -> Draft:
        attempts = find_attempts(self.passages)
        ranked, right = choose([attempt for attempt in attempts if not self._is_of_another_input(attempt)])
        attempt = ranked[0] if ranked else None
        complaint = read_symptom(self.passages, attempt)
        reported = self._add_versions(attempts)
        tool, tool_origin = (attempt.tool, attempt.origin) if attempt else read_tool(self.passages, self.sources)
        if self.filtering and (not attempt or tool == self.filtering.tool):
            complaint = self.filtering.complaint(complaint)
            tool, tool_origin = self.filtering.tool, tool_origin or "the title"
        architecture, gpu_origin = read_gpu(self.passages, attempt.text if attempt else "") or (None, "")
        bisectable = self._describes_a_change(complaint, reported)
        proposer = Proposer(self.passages, complaint, tool, architecture)
        if self.archive and not (attempt and self._holds_the_inputs_of(attempt)):
            self._add_archive(self.archive, complaint)
        else:
            files = self._add_files(attempt, tool)
            if not attempt:
                self.missing.append("command")
            if attempt or complaint.symptom != "none" or complaint.is_vague:
                readings = Readings(ranked, right, self.sources, files, proposer)
                self._add_readings(readings, self._rivals(readings, attempt), gpu_origin)
            self._ask_for_a_check(complaint)
        self._doubt_trunk(complaint)
        self._drop_what_a_job_refuses()
        found = {"tool": tool_origin, "gpu_arch": gpu_origin, "symptom": complaint.origin}
        found["signature"] = complaint.origin if complaint.signature else ""
        return Draft(
            job=self.job,
            tool=tool,
            symptom=complaint.symptom,
            signature=complaint.signature,
            gpu_arch=architecture,
            missing=tuple(self.missing) if bisectable else (),
            bisectable=bisectable,
            reported=reported,
            guessed=tuple(name for name in self.job if self.origins.get(name) == GUESS),
            origins=self.origins | {name: origin for name, origin in found.items() if origin},
            notes=tuple(dict.fromkeys(self.notes)),
            why_no_input=self.why_no_input,
        )

    def _set(self, name: str, value: object, origin: str) -> None:
        self.job[name], self.origins[name] = value, origin

    def _add_versions(self, attempts: Sequence[Attempt]) -> Reported:
        versions = read_versions(self.passages, attempts)
        self.notes += versions.notes
        ends: dict[Missing, Any] = {"good": versions.good, "bad": versions.bad}
        for end, mention in ends.items():
            if mention is None:
                self.missing.append(end)
            elif mention.revision:
                self._set(end, mention.revision, mention.origin)
            else:
                self.notes.append(f"The {end} version is a build of main ({mention.spelled}) that names no commit.")
        if versions.was_fixed and "good" in self.job:
            self._set("find", "fix", "the version that works is the newer one")
        if commits := [mention for mention in versions.suspects if mention.revision]:
            self._set("suspects", [mention.revision for mention in commits], commits[0].origin)
        self.notes += [f"The report suspects pull request {m.spelled}." for m in versions.suspects if not m.revision]
        return Reported(**{end: mention.spelled for end, mention in ends.items() if mention})

    def _is_of_another_input(self, attempt: Attempt) -> bool:
        """As a stack dump of llc is, beside the C from which its IR was made."""
        families = {source.family for source in self.sources}
        return attempt.tool in ("llc", "opt") and attempt.inputs == [INPUT] and families == {"c"}

    def _doubt_trunk(self, complaint: Complaint) -> None:
        """The trunk of a report is that of its day. A failure that shows by itself can be looked for."""
        if self.job.get("bad") == "trunk" and complaint.symptom in _SHOWS_BY_ITSELF and "find" not in self.job:
            del self.job["bad"], self.origins["bad"]
            self.notes.append("Trunk may have changed since the report, so the newest revision that fails is taken.")

    def _holds_the_inputs_of(self, attempt: Attempt) -> bool:
        return bool(attempt.inputs) and {*attempt.inputs} <= {source.name for source in self.sources}

    def _add_archive(self, archive: Archive, complaint: Complaint) -> None:
        for name, value in archive.job.items():
            if value and name not in self.job and not (name == "bad" and "good" in self.job):
                self._set(name, value, archive.file.origin)
        self._keep({archive.file.name: archive.file})
        self.notes = [note for note in self.notes if f"{archive.file.name} was not read" not in note]
        if kind := kind_of(complaint, can_run="run" in self.job, is_checked=False):
            self._set("symptom", symptom_of(complaint, kind, self.passages), complaint.origin or GUESS)

    def _add_files(self, attempt: Attempt | None, tool: str | None) -> dict[str, Source]:
        inputs = attempt.inputs if attempt else []
        matched = inputs_of(attempt, self.sources) if attempt else match_sources(self.sources, [], tool)
        files = job_files(self.sources, list(matched.values()))
        lacking, headers = [name for name in inputs if name not in matched and name != INPUT], absent_headers(files)
        if lacking or headers:
            self.notes.append(f"The report does not hold {', '.join([*lacking, *headers][:5])}.")
        if lacking or not (files or (attempt and (attempt.holds_its_input or attempt.crashed_without_input))):
            self.why_no_input = self._why_no_input(lacking, tool)
        if self.why_no_input or headers:  # a header may be the compiler's own, which a run will show
            self.missing.append("source")
        self._keep(files)
        return matched

    def _why_no_input(self, lacking: Sequence[str], tool: str | None) -> str:
        if self.unread:
            return f"{self.unread[0]} If that holds the input, paste it as a code block."
        if lacking:
            return f"The command reads {', '.join(lacking[:5])}, which the report does not hold; add that."
        if self.sources:
            source = self.sources[0]
            return f"The code in {source.origin} is no input for {tool or 'LLVM'}; give its command."
        if blocks := [passage.origin() for passage in self.passages if passage.kind == "output"]:
            return (
                f"What is quoted in {', '.join(blocks[:5])} reads as output or an excerpt, not as a whole input; "
                "add one that compiles by itself."
            )
        return "The input is missing; add it as a code block, an attachment or a Compiler Explorer link."

    def _keep(self, files: Mapping[str, Source]) -> None:
        for name, source in files.items():
            self.job.setdefault("files", {}).setdefault(name, _as_json(source.content))
            self.origins.setdefault(f"files/{name}", source.origin)

    def _rivals(self, readings: Readings, attempt: Attempt | None) -> list[Reading]:
        """Where only the title's words tell the symptom, they may mean another one."""
        complaint = readings.proposer.complaint
        other = read_symptom(self.passages, attempt, besides=complaint.symptom)
        is_rival = other.symptom != complaint.symptom and other.symptom in ("crash", "wrong-result")
        if not is_rival or complaint.signature or other.is_vague or other.pattern:
            return []
        rival = replace(readings, proposer=replace(readings.proposer, complaint=other))
        if not (other.origin == "the title" or rival.quote):
            return []
        return [replace(each, symptom=each.symptom or rival.symptom) for each in rival.ranked[:_MOST_RIVALS]]

    def _add_readings(self, readings: Readings, rivals: Sequence[Reading], gpu_origin: str) -> None:
        if not readings.ranked:
            return
        (first, *others), complaint, kind = readings.ranked, readings.proposer.complaint, readings.kind
        self._set("command", first.scripts.command, first.attempt.origin)
        self.notes += first.scripts.notes
        if first.scripts.run:
            self._set("run", first.scripts.run, first.attempt.origin if first.attempt.run else GUESS)
            self._add_gpu(first, readings.proposer.architecture, gpu_origin)
        if first.control:
            self._set("control", first.control, "the quoted IR")
            self._keep({source.name: source for source in first.files})
        if first.scripts.run and (target := foreign_target(first.scripts.command)) and first.attempt.typed:
            self.why_no_input = (
                f"The program is for {target}, and Culprit runs only programs for x86-64 and GPUs; "
                "quote the wrong assembly, or write a job that starts an emulator."
            )
            self.missing += [] if "source" in self.missing else ["source"]
        if first.reference:
            self._set("reference", first.reference, GUESS)
        else:
            self._add_rules(complaint, first, readings.right)
        if kind == "hang":
            self._set("timeout", HANG_SECONDS, GUESS)
        if kind and "metric" not in self.job:
            self._set("symptom", readings.symptom, complaint.origin or GUESS)
            self.job["drafted"] = first.as_field
            # No trial can tell wrong code from right without the code itself, or both ends.
            can_tell = kind != "wrong-code" or "message" in self.job["symptom"] or "good" in self.job
            others = [each for each in (*others[:1], *rivals, *others[1:]) if can_tell or each.symptom][
                :MAX_ALTERNATIVES
            ]
            if others and "gpu" not in self.job:
                self._set("alternatives", [reading.as_field for reading in others], GUESS)
                self._keep({source.name: source for reading in others for source in reading.files})
        if unused := [s.name for s in self.sources if s.named and s.name not in self.job.get("files", ())]:
            self.notes.append(f"Left out {', '.join(unused[:5])}, which no command reads.")

    def _add_gpu(self, reading: Reading, architecture: str | None, gpu_origin: str) -> None:
        if vendors := sorted({v for call in compiles(commands_in(reading.scripts.command)) for v in call.vendors}):
            exact = architecture and is_architecture(architecture)
            self._set("gpu", architecture if exact else vendors[0], gpu_origin if exact else reading.attempt.origin)

    def _add_rules(self, complaint: Complaint, reading: Reading, right: Attempt | None) -> None:
        has_ends, runs = {"good", "bad"} <= self.job.keys(), "run" in self.job
        if rules := rules_of(complaint):
            for name, rule in rules.items():
                self._set(name, rule, complaint.origin)
        elif complaint.timed and has_ends and (complaint.symptom == "slow" or runs):
            self._set("metric", {"worse": "higher"}, complaint.origin)
        elif right and runs and (rule := expected_output(reading.attempt, right)):
            self._set("good_when", rule, right.origin)

    def _ask_for_a_check(self, complaint: Complaint) -> None:
        has_check = complaint.is_printed or {"bad_when", "good_when", "reference", "metric"} & self.job.keys()
        has_check = has_check or {"message", "output"} & self.job.get("symptom", {}).keys()
        told = complaint.signature or complaint.at_run_time or has_check
        if complaint.symptom in _NEEDS_A_CHECK and not told:
            if "files" not in self.job:
                self.missing.append("check")
            elif "good" not in self.job and complaint.symptom == "wrong-result":
                self.notes.append("If the reproducer exits 0 when it goes wrong, the job needs 'good' or 'bad_when'.")

    def _drop_what_a_job_refuses(self) -> None:
        while "command" in self.job:
            try:
                Submission.model_validate(self.job)
                return
            except ValidationError as error:
                problem = error.errors()[0]
                name = str(next(iter(problem["loc"]), "command"))
                self.notes.append(f"Left out {explain(problem)}")
                del self.job[name]
                if name in ("symptom", "command"):
                    self.job.pop("alternatives", None)
                    self.job.pop("drafted", None)
                if name == "files":
                    self.why_no_input = self.notes[-1]
                self.origins = {key: origin for key, origin in self.origins.items() if key.partition("/")[0] != name}
                needed: dict[str, Missing] = {"command": "command", "files": "source"}
                self.missing += [needed[name]] if name in needed and needed[name] not in self.missing else []

    def _describes_a_change(self, complaint: Complaint, reported: Reported) -> bool:
        """Whatever fails may once have worked, but code that was never optimized is a wish."""
        if complaint.symptom not in ("none", "missed-optimisation") or reported.good or "suspects" in self.job:
            return True
        prose = (passage.text for passage in self.passages if passage.kind == "prose")
        return complaint.symptom != "none" and any(per_line(_WAS_BETTER).search(text) for text in prose)


def _as_json(content: bytes) -> str | dict[str, str]:
    try:
        return content.decode()
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(content).decode()}
