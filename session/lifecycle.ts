// Opening and closing a session, and the other events that replace its conversation.

import type { LogEntry } from "../episode/log-event";
import { RESTORE_SETTLE_DELAY_MS } from "../episode/restore";
import type { RestoreMode } from "../episode/state";
import type { Draft } from "./draft";
import { dispatchToAllEpisodes, dispatchToEpisode } from "./episodes";
import type { SessionEvent, StoredSession } from "./events";
import { cancelSession } from "./execute-command";
import { addLogEntry, appendEntry } from "./log";
import { sendFinalNotifications } from "./notifications";
import { resolveCommands } from "./pending-commands";
import { carryOverPlanPrompts, dropPrompts, logDroppedTexts, releasePromptId, setPromptsOffered } from "./prompt-queue";
import { applyOverrides, getActivity, hasEpisode, listEpisodes } from "./selectors";
import { INITIAL_SESSION, type SessionState } from "./state";

type SessionEventOf<Type extends SessionEvent["type"]> = Extract<SessionEvent, { type: Type }>;

/** Returns the state as it was stored, before its wait is restored. Subagents and pending commands are kept. */
export function loadState(state: SessionState, event: SessionEventOf<"opened">): SessionState {
	const { sessionId, stored, isDisabledByFlag } = event;
	const { snapshot, lastOutcome } = stored;
	const { subagents, hasSucceeded, pendingCommands } = state;
	return {
		...INITIAL_SESSION,
		...{ subagents, hasSucceeded, pendingCommands, sessionId, isDisabledByFlag, lastOutcome },
		interruptedSubagentIds: (snapshot.wait && snapshot.subagentIds) ?? [],
		prompts: stored.prompts.map(prompt =>
			snapshot.offeredPromptIds?.includes(prompt.id) ? { ...prompt, isOffered: true } : prompt,
		),
		acceptedPromptIds: new Set(stored.acceptedPromptIds),
		cancellation: snapshot.isCancelled ? "waits" : "none",
		pauseOverrides: snapshot.pauseOverrides,
		enabledOverride: snapshot.enabledOverride,
		log: stored.log.toSorted((a, b) => a.at - b.at).reduce<LogEntry[]>(appendEntry, []),
		dialogs: state.dialogs.filter(({ dialog }) => dialog.subagent !== undefined),
		notifiedEntries: [...state.notifiedEntries, ...(lastOutcome ? [lastOutcome] : [])],
	};
}

/** Decides what follows for a session that has no wait to restore. */
function restoreRun(draft: Draft, { isLastRunComplete, wasCutOff }: StoredSession, restoreMode: RestoreMode): void {
	const { state, context } = draft;
	// A `steer` prompt was already due, so it does not depend on the end of the last run.
	const hasDuePrompt = state.prompts.some(
		({ mode, isOffered }) => !isOffered && (isLastRunComplete || mode === "steer"),
	);
	const isAutomatic = restoreMode === "evenIfOverdue" && applyOverrides(context.settings, state).enabled;
	if (hasDuePrompt && isAutomatic) {
		// If omp restores the interrupted run, that goes first.
		const sendAt = context.now + (isLastRunComplete ? 0 : RESTORE_SETTLE_DELAY_MS);
		draft.update({ precedingWork: { kind: "finished", sendAt } });
	} else if (hasDuePrompt || (state.prompts.length > 0 && !wasCutOff)) {
		setPromptsOffered(draft, true);
		addLogEntry(draft, { code: "queueOffered", count: state.prompts.length });
		return;
	}
	if (wasCutOff && !(hasDuePrompt && isLastRunComplete)) addLogEntry(draft, { code: "reopenedUnfinished" });
}

/** `draft.state` is the result of `loadState`, and `previous` the state before it. */
export function openSession(draft: Draft, previous: SessionState, event: SessionEventOf<"opened">): void {
	const { sessionId, stored } = event;
	const restoreMode = stored.isCancelled ? "offerOnly" : event.restoreMode;
	draft.commandAgent(undefined, { type: "release" });
	const hasSubagents = draft.state.interruptedSubagentIds.length > 0;
	dispatchToEpisode(draft, undefined, { type: "opened", snapshot: stored.snapshot, restoreMode, hasSubagents });
	logDroppedTexts(draft, stored.lostTexts);
	dropPrompts(draft, ({ id }) => stored.otherBranchPromptIds.includes(id));
	if (stored.isCancelled) cancelSession(draft, "whileClosed");
	if (hasEpisode(draft.state, undefined)) return;
	if (carryOverPlanPrompts(draft, previous)) return;
	if (hasEpisode(previous, undefined)) addLogEntry(draft, { code: "movedOn", by: "switch" });
	// The same session is opened again after a move to another branch, where the work ahead of the queue does not exist.
	if (previous.sessionId === sessionId) dropPrompts(draft);
	else if (!stored.isCancelled && !stored.snapshot.wait && !draft.context.isHeadless)
		restoreRun(draft, stored, restoreMode);
}

/** Ends the main agent's episode and drops all prompts, because the conversation that they belong to is gone. */
export function abandonWork(draft: Draft, by: "clear" | "otherOmp", commandId?: string): void {
	const error = by === "clear" ? "the conversation was cleared" : "another omp has continued this session";
	resolveCommands(draft, () => ({ kind: "notDelivered", error }));
	if (commandId !== undefined) {
		draft.emit({ type: "resolveCommand", id: commandId, outcome: { kind: "notDelivered", error } });
		releasePromptId(draft, commandId);
	}
	if (by === "otherOmp" && listEpisodes(draft.state).some(({ agent }) => agent !== undefined)) {
		// The other omp has restored a subagent's wait as its own, and the parent here would repeat that work.
		dispatchToAllEpisodes(draft, { type: "abandoned", by });
		draft.update({ cancellation: "runs" });
		draft.commandAgent(undefined, { type: "abort" });
	} else dispatchToEpisode(draft, undefined, { type: "abandoned", by });
	dropPrompts(draft, () => true);
	if (by === "clear") draft.update({ lastOutcome: undefined });
}

export function closeSession(draft: Draft, { isExpected, isUserAway }: SessionEventOf<"closing">): void {
	const { state, context } = draft;
	if (context.isHeadless) dispatchToAllEpisodes(draft, { type: "abandoned", by: "agentStopped" });
	const isCutOff = getActivity(state) !== "idle" && !isExpected && !context.isHeadless;
	if (!isCutOff || !isUserAway) {
		sendFinalNotifications(draft, isUserAway);
		return;
	}
	// Readers derive this entry from the record, as they do after a kill, so it is not logged.
	const entry: LogEntry = { at: context.now, decision: { code: "cutOff" } };
	draft.emit({ type: "notify", notification: { kind: "failed", entry } });
}
