// Executes the user's commands. Each one resolves to a `CommandOutcome`, at once or through `pendingCommands`.

import { getPauseBlock } from "../episode/pause";
import { isBudgetPause, summarizeBlock } from "../episode/transition";
import type { Block } from "../predicate";
import type { CommandOutcome, SessionCommand } from "./command";
import { answerApproval, getHoldReason, hasOpenQuestion } from "./dialogs";
import type { Draft } from "./draft";
import { cancelWaits, dispatchToAllEpisodes, dispatchToEpisode } from "./episodes";
import { addLogEntry } from "./log";
import { addPendingCommand } from "./pending-commands";
import { addPrompt, dropPrompts, isSent, sendPrompt, setPromptsOffered } from "./prompt-queue";
import { hasEpisode, hasOfferedPrompt, hasPendingWork, isWaiting, listEpisodes, listQueuedTexts } from "./selectors";
import type { Prompt, SessionState } from "./state";

type CommandOf<Type extends SessionCommand["type"]> = SessionCommand & { type: Type };

function executeResume(draft: Draft, id: string, { awaitsResponse }: CommandOf<"resume">): CommandOutcome | undefined {
	const { state, context } = draft;
	if (listEpisodes(state).length > 0) dispatchToAllEpisodes(draft, { type: "resumeNow" });
	else if (!hasOfferedPrompt(state)) return { kind: "nothingPending" };
	else {
		setPromptsOffered(draft, false);
		if (state.run.status === "active" || state.prompts.some(isSent)) return { kind: "queued", behind: "run" };
		draft.update({ precedingWork: { kind: "finished", sendAt: context.now } });
	}
	if (!awaitsResponse) return { kind: "attemptStarted" };
	addPendingCommand(draft, id, "resume");
	return undefined;
}

/** The only way in which the user's cancel ends the session's waits and empties its prompt queue. */
export function cancelSession(draft: Draft, by: "command" | "whileClosed"): CommandOutcome {
	const { state } = draft;
	const droppedTexts = listQueuedTexts(state);
	const hasSubagentWait = listEpisodes(state).some(({ agent }) => agent !== undefined);
	dispatchToAllEpisodes(draft, { type: "cancel", by });
	if (hasSubagentWait && !hasEpisode(state, undefined)) addLogEntry(draft, { code: "cancelled", by });
	dropPrompts(draft);
	if (hasSubagentWait) draft.update({ cancellation: "runs" });
	else cancelWaits(draft);
	// A run that something else started is being rejected too, and omp's retries would complete it after the reset.
	return { kind: "cancelled", droppedTexts, mustStopRun: hasSubagentWait || isWaiting(state) };
}

function setEnabled(draft: Draft, enabled: boolean): CommandOutcome {
	draft.update({ enabledOverride: enabled, isDisabledByFlag: false });
	if (!enabled) dispatchToAllEpisodes(draft, { type: "cancel", by: "off" });
	addLogEntry(draft, { code: "switched", enabled });
	return { kind: "done" };
}

/**
 * Lifts the pauses that hold a request, because the user's message is sent at once and would wait behind that request.
 * Returns the first of them.
 */
export function liftPauses(draft: Draft): Block | undefined {
	const { state } = draft;
	const isMainAgentPaused = getPauseBlock(state.episode.phase) !== undefined;
	const pauses = listEpisodes(state).flatMap(({ agent, phase }) => {
		const block = getPauseBlock(phase);
		// A subagent can delay the message only during its parent's run. That alone does not justify paid usage.
		const shouldLift = isMainAgentPaused || (state.run.status === "active" && block?.cause !== "paid");
		const isOtherWork = agent !== undefined && block !== undefined && isBudgetPause(block);
		return block && shouldLift && !isOtherWork ? { agent, block } : [];
	});
	for (const { agent } of pauses) dispatchToEpisode(draft, agent, { type: "resumeNow" });
	return pauses[0]?.block;
}

function getWorkAhead(state: SessionState): "run" | "wait" | "stoppedWork" {
	if (isWaiting(state)) return "wait";
	const willContinue = state.run.status !== "idle" || state.precedingWork.kind === "finished";
	return willContinue || state.prompts.some(isSent) ? "run" : "stoppedWork";
}

function submitPrompt(draft: Draft, id: string, command: CommandOf<"send" | "queue">): CommandOutcome | undefined {
	const { state } = draft;
	const { type, text, isOmpIdle, isGoal } = command;
	if (state.acceptedPromptIds.has(id)) return { kind: "duplicate" };
	const holdReason = getHoldReason(state);
	const hasPrecedingWork = state.run.status !== "idle" || state.prompts.length > 0 || hasPendingWork(state);
	const mustQueue = type === "queue" && (hasPrecedingWork || holdReason !== undefined);
	const isHeld = !mustQueue && holdReason !== undefined;
	const isOffered =
		mustQueue && hasOfferedPrompt(state) && getWorkAhead(state) === "stoppedWork" && !hasEpisode(state, undefined);
	const prompt: Prompt = { id, text, mode: mustQueue ? "followUp" : "steer", isGoal, isHeld, isOffered };
	addPrompt(draft, prompt);
	if (mustQueue) {
		addLogEntry(draft, { code: "queued", count: listQueuedTexts(draft.state).length });
		return { kind: "queued", behind: getWorkAhead(state) };
	}
	if (holdReason) return { kind: "held", behind: holdReason };
	sendPrompt(draft, prompt);
	const lifted = liftPauses(draft);
	if (!isOmpIdle && lifted && isBudgetPause(lifted)) return { kind: "exempted", stop: summarizeBlock(lifted) };
	const liftsPauseUntil = lifted?.resetAt;
	if (hasOpenQuestion(state)) return { kind: "questionAnswered" };
	if (!isOmpIdle) return { kind: "steered", liftsPauseUntil, isWaiting: isWaiting(state) };
	addPendingCommand(draft, id, "send");
	return undefined;
}

function getOutcome(draft: Draft, id: string, command: SessionCommand): CommandOutcome | undefined {
	switch (command.type) {
		case "resume":
			return executeResume(draft, id, command);
		case "cancel":
			return hasPendingWork(draft.state) ? cancelSession(draft, "command") : { kind: "nothingPending" };
		case "answerApproval":
			return answerApproval(draft, id, command.answer);
		case "setEnabled":
			return setEnabled(draft, command.enabled);
		default:
			return submitPrompt(draft, id, command);
	}
}

export function executeCommand(draft: Draft, id: string, command: SessionCommand): void {
	const outcome = getOutcome(draft, id, command);
	if (outcome) draft.emit({ type: "resolveCommand", id, outcome });
}
