"""Lets the model put questions to the user."""

import asyncio
from collections.abc import Iterable

from vivace.core.events import Option, QuestionAsked
from vivace.core.messages import Json
from vivace.core.tool import DECLINED, Kind, Tool, ToolError, ToolResult
from vivace.core.turn import Conversation
from vivace.permissions.policy import Policy
from vivace.tools.tool_context import STRING, at_most, schema

MAX_QUESTIONS, MAX_OPTIONS = 4, 7  # with "Done" and "Something else", each has a digit
OPTIONS = {"type": "array", "items": schema({"label": STRING}, description=STRING)}
QUESTION = schema(
    {"question": STRING, "options": OPTIONS}, header=STRING, multiSelect={"type": "boolean"}
)


class UserTool(Tool):
    """Base of the tools that need a user to answer."""

    kind = Kind.THINK

    def __init__(self, conversation: Conversation, policy: Policy) -> None:
        self.conversation, self.policy = conversation, policy

    def require_user(self, advice: str) -> None:
        if not self.conversation.can_ask:
            raise ToolError("no_user", f"Nobody is here to answer. {advice}")

    async def ask(
        self, question: str, options: Iterable[Option], *, several: bool = False, text: str = ""
    ) -> tuple[str, ...]:
        reply: asyncio.Future[tuple[str, ...]] = asyncio.get_running_loop().create_future()
        self.conversation.emit(QuestionAsked(question, tuple(options), several, reply, text))
        return await reply


class AskUserQuestion(UserTool):
    name = "ask_user_question"
    description = (
        "Ask the user to choose, when the choice is theirs and changes the work. Up to "
        f"{MAX_QUESTIONS} questions, each with 2 to 4 options. They can always write their own."
    )
    parameters = schema({"questions": {"type": "array", "items": QUESTION}})

    async def run(self, arguments: Json) -> ToolResult:
        self.require_user("Choose what seems best, and say what you assumed.")
        questions = at_most(MAX_QUESTIONS, arguments, "questions")
        if not questions or not all(at_most(MAX_OPTIONS, one, "options") for one in questions):
            raise ToolError("invalid_arguments", "Give at least one question, each with options.")
        answered: list[str] = []
        for one in questions:
            options = (Option(o["label"], o.get("description", "")) for o in one["options"])
            answers = await self.ask(one["question"], options, several=bool(one.get("multiSelect")))
            if not answers:
                message = "\n".join([*answered, "The user chose not to answer."])
                raise ToolError(DECLINED, message, display="\n".join(answered))
            answered.append(f"{one['question']} → {'; '.join(answers)}")
        return ToolResult("\n".join(["The user answered:", *answered]), "\n".join(answered))
