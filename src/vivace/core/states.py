"""The states of a conversation. The state decides what a new message does."""

from enum import StrEnum

from vivace.core import events


class State(StrEnum):
    IDLE = "idle"  # a message starts a turn
    RESPONDING = "responding"  # it steers the turn
    CONFIRMING = "waiting for confirmation"  # while a question is open; no event ends it
    SUMMARIZING = "summarizing"  # it cancels the summary and starts a turn


# For each event type: the current state, and the state that follows. Others are unchanged.
TRANSITIONS: dict[type[events.Event], dict[State, State]] = {
    events.TurnStarted: {State.IDLE: State.RESPONDING},
    events.RoundStarted: {State.SUMMARIZING: State.RESPONDING},
    events.SummaryStarted: {State.RESPONDING: State.SUMMARIZING},
    events.CallArrived: {State.SUMMARIZING: State.RESPONDING},
    events.TurnEnded: dict.fromkeys(State, State.IDLE),
}


def after(state: State, event: events.Event) -> State:
    return TRANSITIONS.get(type(event), {}).get(state, state)
