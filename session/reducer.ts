// Pure: (state, event, context) -> (state, effects). The only function that changes a session's state.

import { updateBudgetExemptions } from "./budget";
import { recordAnswer, setDialogs } from "./dialogs";
import { Draft } from "./draft";
import { dispatchToAllEpisodes, dispatchToEpisode } from "./episodes";
import type { AgentEvent, SessionContext, SessionEffect, SessionEvent } from "./events";
import { executeCommand, liftPauses } from "./execute-command";
import { abandonWork, closeSession, loadState, openSession } from "./lifecycle";
import { addLogEntry } from "./log";
import { reduceMainAgentEvent } from "./main-agent";
import {
	resolveAcceptedCommands,
	resolveAsSucceeded,
	resolveAsTimedOut,
	setResponseAccepted,
} from "./pending-commands";
import { createSaveEffect } from "./persistence";
import { dropPrompts, rejectPrompt, releasePromptId, sendHeldPrompts } from "./prompt-queue";
import { reconcileProgress, recordProgress } from "./stalls";
import type { AgentId, SessionState } from "./state";
import { addSubagent, reduceSubagentEvent } from "./subagents";
import { reduceTick } from "./tick";

function reduceAgentEvent(draft: Draft, agent: AgentId, event: AgentEvent): void {
	if (event.type === "dialogsChanged") setDialogs(draft, agent, event.dialogs);
	if (event.type === "closed") setDialogs(draft, agent, []);
	if (event.type === "approvalAnswered") recordAnswer(draft, agent, event);
	if (event.type === "answerRejected") {
		draft.emit({ type: "resolveCommand", id: event.commandId, outcome: { kind: "approvalClosed" } });
	}
	if (event.type === "progress") recordProgress(draft, agent, event);
	if (event.type === "responseStarted") setResponseAccepted(draft, true);
	if (event.type === "requestSucceeded") resolveAsSucceeded(draft);
	if (agent === undefined) reduceMainAgentEvent(draft, event);
	else reduceSubagentEvent(draft, agent, event);
}

function reduceEvent(draft: Draft, previous: SessionState, event: SessionEvent): void {
	switch (event.type) {
		case "opened":
			openSession(draft, previous, event);
			break;
		case "cleared":
			abandonWork(draft, "clear");
			break;
		case "takenOver":
			abandonWork(draft, "otherOmp", event.commandId);
			break;
		case "closing":
			closeSession(draft, event);
			break;
		case "subagentStarted":
			addSubagent(draft, event.agent);
			break;
		case "agent":
			reduceAgentEvent(draft, event.agent, event.event);
			break;
		case "episode":
			dispatchToEpisode(draft, event.agent, event.event);
			break;
		case "tick":
			reduceTick(draft, event);
			break;
		case "clockRolledBack":
			dispatchToAllEpisodes(draft, event);
			break;
		case "userInput":
			if (draft.state.cancellation === "runs") draft.update({ cancellation: "waits" });
			if (event.isMessage) liftPauses(draft);
			break;
		case "command":
			executeCommand(draft, event.id, event.command);
			break;
		case "commandTimedOut":
			resolveAsTimedOut(draft, event.id);
			break;
		case "responseSettled":
			resolveAcceptedCommands(draft);
			break;
		case "promptRejected":
			rejectPrompt(draft, event.id, event.error);
			break;
		case "promptNotSaved":
			draft.emit({ type: "resolveCommand", id: event.id, outcome: { kind: "notSaved" } });
			releasePromptId(draft, event.id);
			dropPrompts(draft, ({ id }) => id === event.id);
			break;
		case "logged":
			addLogEntry(draft, event.event, undefined, event.block);
			break;
	}
}

export function reduceSession(
	state: SessionState,
	event: SessionEvent,
	context: SessionContext,
): { state: SessionState; effects: SessionEffect[] } {
	const before = event.type === "opened" ? loadState(state, event) : state;
	const draft = new Draft(before, context);
	updateBudgetExemptions(draft, event);
	reduceEvent(draft, state, event);
	if (event.type !== "closing") sendHeldPrompts(draft);
	reconcileProgress(draft);
	// Saving comes first, so that an attempt or a prompt is on disk before it is sent.
	const save = createSaveEffect(before, draft.state, event);
	return { state: draft.state, effects: save ? [save, ...draft.effects] : draft.effects };
}
