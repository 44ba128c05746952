// The main agent's events: its run's start and outcome, and what they mean for the cancellation and the prompt queue.

import { summarizeText } from "../secrets";
import type { Draft } from "./draft";
import { cancelWaits, dispatchToAllEpisodes, dispatchToEpisode } from "./episodes";
import type { AgentEvent } from "./events";
import { addLogEntry } from "./log";
import { setResponseAccepted } from "./pending-commands";
import { dropPrompts, isSent, logDroppedTexts, removeSentPrompt, sendNextPromptIfDue } from "./prompt-queue";
import { hasEpisode } from "./selectors";

type AgentEventOf<Type extends AgentEvent["type"]> = Extract<AgentEvent, { type: Type }>;

function startRun(draft: Draft, { isUserPrompt, prompt }: AgentEventOf<"runStarted">): void {
	const { run, prompts, lastOutcome, cancellation } = draft.state;
	const sentPrompt = prompts.find(isSent);
	const isByUser = isUserPrompt || sentPrompt !== undefined;
	if (cancellation === "runs" && !isByUser) {
		draft.commandAgent(undefined, { type: "abort" });
		return;
	}

	// omp also starts a run for each retry, and for each result of a background job.
	const followsJobs = run.status === "awaitingJobs" && isByUser;
	const isNewRun = followsJobs || (run.status === "idle" && !hasEpisode(draft.state, undefined));
	if (followsJobs) addLogEntry(draft, { code: "finished", text: run.responseText });
	draft.update({ run: { status: "active" }, lastOutcome: undefined, precedingWork: { kind: "unfinished" } });
	draft.update({ planRunDeadline: undefined });
	// `omp --restore` starts its run a moment after the session has opened.
	if (!isByUser && lastOutcome?.decision.code === "reopenedUnfinished") addLogEntry(draft, { code: "carriedOn" });
	else if (isNewRun) {
		const text = sentPrompt?.text ?? prompt;
		addLogEntry(draft, { code: "started", text: text && summarizeText(text) });
	}
}

function endRun(draft: Draft, { responseText, isIncomplete, next }: AgentEventOf<"runEnded">): void {
	if (next === "continue") return;
	draft.update({ run: { status: "idle" } });
	// omp keeps a run open for its background jobs even after an error, but then the work has stopped.
	if (responseText === undefined) return;
	if (isIncomplete) {
		// An abort of ours has logged its own outcome.
		if (!draft.state.lastOutcome) addLogEntry(draft, { code: "stoppedShort" });
		dropPrompts(draft);
		return;
	}
	if (next === "awaitJobs") draft.update({ run: { status: "awaitingJobs", responseText } });
	else if (!hasEpisode(draft.state, undefined)) addLogEntry(draft, { code: "finished", text: responseText });
	// A background job such as a server never ends, so only subagents hold up the prompt queue.
	draft.update({ precedingWork: { kind: "finished", sendAt: draft.context.now } });
	sendNextPromptIfDue(draft);
}

export function reduceMainAgentEvent(draft: Draft, event: AgentEvent): void {
	switch (event.type) {
		case "runStarted":
			startRun(draft, event);
			dispatchToEpisode(draft, undefined, event);
			break;
		case "runEnded":
			endRun(draft, event);
			break;
		case "userMessage":
			removeSentPrompt(draft, event.text);
			draft.update({ cancellation: "none", hasResumed: false });
			dispatchToAllEpisodes(draft, event);
			break;
		case "requestSucceeded":
			if (!draft.state.hasSucceeded) draft.update({ hasSucceeded: true });
			if (draft.state.cancellation === "waits") draft.update({ cancellation: "none" });
			dispatchToEpisode(draft, undefined, event);
			break;
		case "failed":
		case "ompRetryScheduled":
			draft.update({ run: { status: event.type === "failed" ? "idle" : "active" } });
			setResponseAccepted(draft, false);
			dispatchToEpisode(draft, undefined, event);
			break;
		case "interrupted":
			if (hasEpisode(draft.state, undefined)) cancelWaits(draft);
			dispatchToEpisode(draft, undefined, event);
			break;
		case "cannotHold":
			dispatchToEpisode(draft, undefined, event);
			break;
		case "ompQueueCleared":
			for (const text of event.texts) removeSentPrompt(draft, text);
			logDroppedTexts(draft, event.texts);
			break;
	}
}
