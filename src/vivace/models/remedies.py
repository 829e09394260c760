"""Finds the least change that makes a server accept a request which it has refused."""

import re
from collections.abc import Iterator, Sequence, Set

from vivace.core.errors import ContextOverflowError, ModelError
from vivace.core.messages import AssistantMessage, Image
from vivace.models.failures import RefusedError, TransientError
from vivace.models.images import is_acceptable
from vivace.models.outgoing import CACHE_CONTROL, IMAGE_NAMES, Outgoing
from vivace.models.quirks import LEVELS, OUTPUT_CAPS
from vivace.models.quirks_table import GEMINI
from vivace.models.workarounds import Workarounds, fingerprint

# The words of servers, in lower case.
ABOUT_RESPONSES = r"v1/responses|responses (api|endpoint)|api\.responses\."
WANTS_FIELD = (
    r"\b(\w+)\W{1,3}(?=is missing|is required|(?:in the thinking mode )?must be passed back)"
    r"|missing (?:a )?(?:required )?(?:field|parameter)?\W*(\w+)"
)
STALE_SIGNATURE = (
    r"(invalid|corrupted)\W+(thought.)?signature|signature.{0,20}(invalid|not valid)"
    r"|invalid_encrypted_content|encrypted content.{0,80}could not be|provided without its required"
    r"|thinking.{0,120}cannot be modified|invalid\W+data\W+in\W+redacted"
)
ACCEPTED_LEVELS = r"(?:effort|reasoning).*(?:supported|valid) (?:values|levels)([^.]*)"
OUTPUT_LIMIT = r"max_tokens(?:: \d+ > | (?:should be|is) \[1, ?|.{0,80}at most )([1-9]\d{2,8})\b"
BAD_IMAGE = (
    r"dimension|exceed|too (large|big|small|many)|at most|length and width|pixels|media.type"
    r"|(not|unable to|failed to) (process|decode|load)|valid image|unsupported image|corrupt"
)
MODERATED = r"inappropriate|data_?inspection|content.(policy|filter)|safety"
IMAGE_COUNT = r"(?:at most|up to|maximum of) ([1-9]\d{0,3}) image"
UNNAMED_FIELD = (
    r"extra inputs|unrecognized|additional properties|invalid (argument|api parameter)"
    r"|unknown (field|parameter)|(must|should) be a (valid )?string"
)
MAX_SINGLE_IMAGES = 3  # how many of the newest images are tried as the only cause


class Search:
    """The tries of one request. What a refusal explains is kept, and guesses take turns."""

    def __init__(self, *, has_taken_images: bool, is_api_a_guess: bool) -> None:
        self.has_taken_images, self.is_api_a_guess = has_taken_images, is_api_a_guess
        self._explained = self._guess = Workarounds()
        self._guesses: Iterator[Workarounds] = iter(())
        self._unexplained: RefusedError | None = None  # the refusal that the guesses are for

    @property
    def workarounds(self) -> Workarounds:
        return self._explained | self._guess

    def advance(self, error: ModelError, outgoing: Outgoing) -> bool:
        """Picks the next change to try. Returns False if no change can mend such an error.

        Once every guess has failed, it raises the refusal that they were for.
        """
        if isinstance(error, TransientError | ContextOverflowError):
            return False
        for remedy in self._remedies(error, outgoing):
            if self._explained | remedy != self._explained:
                self._explained |= remedy
                self._guess, self._unexplained = Workarounds(), None
                return True
        if not isinstance(error, RefusedError) or error.fault == "user":
            return False
        if not self._unexplained:
            self._unexplained, self._guesses = error, self._guesses_for(error, outgoing)
        if not (guess := next(self._guesses, None)):
            raise self._unexplained  # the later refusals were of guesses, and not of the request
        self._guess = guess
        return True

    def _remedies(self, error: ModelError, outgoing: Outgoing) -> Iterator[Workarounds]:
        """Yields the changes that the server's own words call for, the best first."""
        is_about_responses = re.search(ABOUT_RESPONSES, str(error).lower())
        is_absent = error.kind == "invalid_request" and not isinstance(error, RefusedError)
        if self._may_leave_responses and (is_about_responses or is_absent):
            yield _to_chat(outgoing)
        if is_absent and outgoing.endpoint.other_api and not outgoing.workarounds.api:
            yield Workarounds(api=outgoing.endpoint.other_api[0])
        if not isinstance(error, RefusedError):
            return
        if is_about_responses and outgoing.endpoint.api == "openai":
            if self._explained.api is None:
                notice = f"{outgoing.endpoint.model} needs the Responses API, so that is used."
                yield Workarounds(api="openai-responses", notices=(notice,))
            return  # the other way out that the server offers is to stop thinking
        yield from self._remedies_for_fields(error, outgoing)

    def _remedies_for_fields(
        self, error: RefusedError, outgoing: Outgoing
    ) -> Iterator[Workarounds]:
        wanted = {name for names in re.findall(WANTS_FIELD, error.text) for name in names}
        if wanted & {"reasoning_content", "thinking"}:
            yield Workarounds(quirks={"needs_reasoning": True})
        if "thought_signature" in wanted and not outgoing.quirks.unsigned_call:
            yield Workarounds(quirks={"unsigned_call": GEMINI.unsigned_call})
        if re.search(STALE_SIGNATURE, error.text):
            replies = (m for m in outgoing.messages if isinstance(m, AssistantMessage) and m.replay)
            yield Workarounds(stale_replies=frozenset(map(fingerprint, replies)))
            return
        yield from _other_values(error.text, outgoing)
        named = error.named(outgoing.offered) - wanted
        if self._blames_some_images(error):
            named -= IMAGE_NAMES
        if named:
            yield _without(named, outgoing)

    def _guesses_for(self, error: RefusedError, outgoing: Outgoing) -> Iterator[Workarounds]:
        images = outgoing.images
        blames_some = self._blames_some_images(error)
        if images and not blames_some:
            yield _without(IMAGE_NAMES, outgoing)
        if re.search(UNNAMED_FIELD, error.text):
            if outgoing.quirks.marks_cache:  # markers also turn strings into parts
                markers = _without(CACHE_CONTROL.keys(), outgoing)
                yield markers | Workarounds(quirks={"marks_cache": False})
            if extras := outgoing.offered & {*outgoing.quirks.body, *outgoing.quirks.tool_fields}:
                yield _without(extras, outgoing)
        if self._may_leave_responses:
            yield _to_chat(outgoing)
        if images and blames_some:
            for suspects in dict.fromkeys(filter(None, _suspect_images(images, error.text))):
                reasons = dict.fromkeys(map(fingerprint, suspects), str(error))
                notice = f"Left out {len(suspects)} of {len(images)} images. {error}"
                yield Workarounds(refused_images=reasons, notices=(notice,))

    @property
    def _may_leave_responses(self) -> bool:
        return self.is_api_a_guess and self._explained.api is None

    def _blames_some_images(self, error: RefusedError) -> bool:
        """Returns whether the model takes images, so that only certain ones can be the cause."""
        is_explained = "image" in error.text and re.search(BAD_IMAGE, error.text)
        return self.has_taken_images or bool(is_explained or re.search(MODERATED, error.text))


def _to_chat(outgoing: Outgoing) -> Workarounds:
    notice = f"The server refused the Responses API, so {outgoing.endpoint.model} uses chat."
    return Workarounds(api="openai", notices=(notice,))


def _without(names: Set[str], outgoing: Outgoing) -> Workarounds:
    shown = "images" if names <= IMAGE_NAMES else ", ".join(sorted(names))
    notice = f"Left out from now on, as {outgoing.endpoint.model} refuses it: {shown}."
    return Workarounds(dropped=frozenset(names), notices=(notice,))


def _other_values(text: str, outgoing: Outgoing) -> Iterator[Workarounds]:
    """Yields changes for a refusal that says what the server would accept instead."""
    endpoint = outgoing.endpoint
    listed = re.search(ACCEPTED_LEVELS, text)
    if listed and (levels := tuple(one for one in LEVELS if re.search(rf"\b{one}\b", listed[1]))):
        notice = f"{endpoint.model} gets the nearest of its efforts: {', '.join(levels)}."
        yield Workarounds(quirks={"effort_levels": levels}, notices=(notice,))
    if re.search(r"use \W?max_completion_tokens", text):
        yield Workarounds(quirks={"output_cap": "max_completion_tokens", "warming": None})
    if (limit := re.search(OUTPUT_LIMIT, text)) and endpoint.extra_body.keys().isdisjoint(
        OUTPUT_CAPS
    ):
        notice = f"{endpoint.model} writes at most {int(limit[1]):,} tokens in a reply."
        yield Workarounds(max_output_tokens=int(limit[1]), notices=(notice,))


def _suspect_images(images: Sequence[Image], text: str) -> Iterator[tuple[Image, ...]]:
    """Yields the sets of images to try without, the likeliest first."""
    if most := re.search(IMAGE_COUNT, text):
        yield tuple(images[: -int(most[1])])
    yield tuple(image for image in images if not is_acceptable(image))
    for image in reversed(images[-MAX_SINGLE_IMAGES:]):
        yield (image,)
    yield tuple(images)
