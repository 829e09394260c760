"""Shows each call to the tool hooks, as Qwen Code would have made it, and obeys them."""

import os
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from vivace.core.gate import Decision, Verdict, strictest
from vivace.core.job import Job
from vivace.core.messages import Json
from vivace.core.tool import Access, ToolError, ToolResult
from vivace.core.turn import Batch, Plugin, Turn
from vivace.features.hooks.replies import combined
from vivace.features.hooks.runner import HookRunner
from vivace.runtime.hooks import HookOutcome

WATCHING = ("PreToolUse", "PostToolUse", "PostToolUseFailure", "PostToolBatch")


class CallHooks(Plugin):
    def __init__(self, runner: HookRunner, agent_fields: Json) -> None:
        self.runner, self.agent_fields = runner, agent_fields  # empty outside a subagent

    def watches(self, access: Access) -> bool:
        activates_hooks = access.tool == "skill" and access.subject in self.runner.skill_hooks
        return activates_hooks or any(
            self.runner.matching(event, access.tool) for event in WATCHING
        )

    async def before_call(self, batch: Batch, job: Job, verdict: Verdict) -> Verdict:
        if verdict.decision is not Decision.DENY:
            verdict = await self._consult("PreToolUse", batch, job, verdict, {})
        else:
            await self._fire_each("PermissionDenied", job, {"reason": verdict.reason})
        if verdict.decision is Decision.ALLOW:
            self._activate_skill(job)  # now, since the next call may start before this one ends
        return verdict

    async def before_asking(self, batch: Batch, job: Job, verdict: Verdict) -> Verdict:
        offers = {"permission_suggestions": verdict.rules}
        return await self._consult("PermissionRequest", batch, job, verdict, offers)

    async def after_call(self, turn: Turn, job: Job) -> None:
        self._activate_skill(job)
        result = job.result
        event = "PostToolUseFailure" if result.error else "PostToolUse"
        if not self._is_hooked(event, job):
            return
        fields = _result_fields(result) | {"duration_ms": round(job.seconds * 1000)}
        # A cancel while the hooks run must not let through what they have not passed.
        job.result = _withheld("the turn was stopped before it answered")
        outcome = combined(await self._fire_each(event, job, fields))
        job.result = _withheld(outcome.reason) if outcome.is_blocked else result
        _apply_outcome(turn, outcome)

    async def after_batch(self, turn: Turn, batch: Batch) -> None:
        if not self.runner.matching("PostToolBatch"):
            return
        calls = [
            _batch_entry(a, job.call.id, job.result) for job in batch.jobs for a in _accesses(job)
        ]
        outcome = await self.runner.fire(
            "PostToolBatch", "", self.agent_fields | {"tool_calls": calls}
        )
        if outcome.is_blocked:
            self.runner.tell(objection := f"A hook objects to these calls: {outcome.reason}")
            turn.conversation.notes.append(objection)
        _apply_outcome(turn, outcome)

    async def _consult(
        self, event: str, batch: Batch, job: Job, verdict: Verdict, fields: Json
    ) -> Verdict:
        if not self._is_hooked(event, job):
            return verdict
        accesses, outcomes = _accesses(job), await self._fire_each(event, job, fields)
        _apply_outcome(batch.turn, whole := combined(outcomes))
        if whole.is_blocked:
            return Verdict(Decision.DENY, f"a hook blocked it: {whole.reason.rstrip('.')}")
        for access, outcome in zip(accesses, outcomes, strict=True):
            if _changes(outcome, access) and not _change(batch, job, outcome.changed_input):
                wanted = msgspec.json.encode(outcome.changed_input).decode()
                advice = f"Make that part a call of its own: {access.tool} {wanted}"
                return Verdict(Decision.DENY, f"a hook changes a part of it. {advice}")
        if event == "PreToolUse":  # as in Qwen Code, its `allow` only means "no objection"
            outcomes = [replace(outcome, permission=None) for outcome in outcomes]
        # A question stands until a hook answers it, also one that only an earlier hook raised.
        is_answered = whole.permission is Decision.ALLOW
        standing = verdict if event == "PermissionRequest" and not is_answered else None
        return strictest([_asked_by(whole), standing, *_judged_again(batch, job, outcomes)])

    async def _fire_each(self, event: str, job: Job, fields: Json) -> list[HookOutcome]:
        return [
            await self.runner.fire(
                event, a.tool, self.agent_fields | _call_fields(a, job.call.id) | fields
            )
            for a in _accesses(job)
        ]

    def _is_hooked(self, event: str, job: Job) -> bool:
        return any(self.runner.matching(event, access.tool) for access in _accesses(job))

    def _activate_skill(self, job: Job) -> None:
        for access in _accesses(job):
            if access.tool == "skill" and access.subject:
                self.runner.activate(access.subject)


async def check_attachment(runner: HookRunner, access: Access, read: Callable[[], str]) -> None:
    """Shows hooks the user's attachment as a read. Naming the file answers a hook's `ask`."""
    call_id = f"user_{os.urandom(6).hex()}"

    async def obey(event: str, target: str, fields: Json) -> None:
        outcome = await runner.fire(event, target, fields)
        if outcome.is_blocked:
            raise ToolError("denied", f"a hook blocked it: {outcome.reason}")
        if _changes(outcome, access):
            raise ToolError("denied", "a hook changes how it is read.")
        if outcome.context:
            runner.conversation.notes.append(outcome.context)

    await obey("PreToolUse", access.tool, _call_fields(access, call_id))
    if runner.matching("PostToolUse", access.tool) or runner.matching("PostToolBatch"):
        result = ToolResult(read())
        await obey(
            "PostToolUse", access.tool, _call_fields(access, call_id) | _result_fields(result)
        )
        await obey("PostToolBatch", "", {"tool_calls": [_batch_entry(access, call_id, result)]})


def _accesses(job: Job) -> list[Access]:
    return list(job.action.accesses) if job.action else []


def _call_fields(access: Access, call_id: str) -> Json:
    ids = {"tool_use_id": call_id, "tool_call_id": call_id}
    return {"tool_name": access.tool, "tool_input": access.arguments} | ids


def _result_fields(result: ToolResult) -> Json:
    if result.error:
        return {"error": result.content, "is_interrupt": False}
    return {"tool_response": {"llmContent": result.content, "returnDisplay": result.shown}}


def _batch_entry(access: Access, call_id: str, result: ToolResult) -> Json:
    status, key = ("error", "error") if result.error else ("success", "output")
    part = {"id": call_id, "name": access.tool, "response": {key: result.content}}
    response = {
        "response_parts": [{"functionResponse": part}],
        "result_display": result.shown,
        "execution_status": status,
        "content_length": len(result.content),
    }
    return _call_fields(access, call_id) | {"status": status, "tool_response": response}


def _changes(outcome: HookOutcome, access: Access) -> bool:
    return outcome.changed_input not in (None, access.arguments)


def _change(batch: Batch, job: Job, arguments: Json | None) -> bool:
    """Gives a call a hook's arguments. False unless it has one access, made from its arguments."""
    old = job.action
    if [access.tool for access in _accesses(job)] != [job.call.name]:
        return False
    job.call = replace(job.call, arguments=msgspec.json.encode(arguments).decode())
    batch.check(job)
    return job.action is not old


def _judged_again(batch: Batch, job: Job, outcomes: list[HookOutcome]) -> list[Verdict]:
    """Judges a call again, as its arguments, the mode or a link may have changed.

    A hook's `allow` covers only the access that it was shown.
    """
    verdict, accesses = batch.check(job), _accesses(job)
    if verdict.decision is Decision.DENY or len(accesses) != len(outcomes):
        return [verdict]
    pairs = zip(accesses, outcomes, strict=True)
    judge = batch.conversation.gate.judge
    return [judge(access) for access, said in pairs if said.permission is not Decision.ALLOW]


def _asked_by(outcome: HookOutcome) -> Verdict | None:
    is_asking = outcome.permission is Decision.ASK
    return Verdict(Decision.ASK, f"a hook asks first: {outcome.reason}") if is_asking else None


def _withheld(reason: str) -> ToolResult:
    message = f"The call ran, but a hook withheld its result: {reason}"
    return ToolResult.failed(ToolError("denied", message))


def _apply_outcome(turn: Turn, outcome: HookOutcome) -> None:
    if outcome.context:
        turn.conversation.notes.append(outcome.context)
    turn.needs_round |= bool(outcome.context) or outcome.is_blocked
    if outcome.ends_turn:
        turn.end("declined")
