// The prompt queue. Each accepted prompt reaches the conversation once, or is logged as dropped.

import { summarizeText } from "../secrets";
import { SECOND } from "../time";
import { getHoldReason, hasOpenQuestion, listOpenDialogs, PLAN_RUN_TIMEOUT_MS } from "./dialogs";
import type { Draft } from "./draft";
import { addLogEntry } from "./log";
import { resolveCommands } from "./pending-commands";
import { hasRunningSubagent, listEpisodes } from "./selectors";
import type { Prompt, SessionState } from "./state";

export const isSent = ({ sentAt }: Prompt): boolean => sentAt !== undefined;

/** omp truncates a long message in its session file, so only this many characters are compared. */
const COMPARED_LENGTH = 100_000;
/** In a message, this stands for any text. It has the form of omp's own placeholders for secrets, which do so too. */
export const WILDCARD = "$$ANY$$";
const WILDCARD_PATTERN = /\$\$[\w:]+\$\$/;

/** Whether `messageText` is `promptText` as omp puts it in the conversation. omp gives a sent message no id. */
export function isSameText(promptText: string, messageText: string): boolean {
	const prompt = promptText.trim();
	const [prefix = "", ...segments] = messageText.trim().slice(0, COMPARED_LENGTH).split(WILDCARD_PATTERN);
	if (!prompt.startsWith(prefix)) return false;
	let offset = prefix.length;
	for (const segment of segments) {
		const index = prompt.indexOf(segment, offset);
		if (index < 0) return false;
		offset = index + segment.length;
	}
	const isTruncated = messageText.length > COMPARED_LENGTH;
	return isTruncated || (segments.length > 0 ? prompt.endsWith(segments.at(-1) ?? "") : offset === prompt.length);
}

export function addPrompt(draft: Draft, prompt: Prompt): void {
	const { prompts, acceptedPromptIds } = draft.state;
	draft.update({ prompts: [...prompts, prompt], acceptedPromptIds: new Set(acceptedPromptIds).add(prompt.id) });
}

export function removePrompts(draft: Draft, removed: readonly Prompt[]): void {
	if (removed.length > 0) draft.update({ prompts: draft.state.prompts.filter(prompt => !removed.includes(prompt)) });
}

export function setPromptsOffered(draft: Draft, isOffered: boolean): void {
	draft.update({ prompts: draft.state.prompts.map(prompt => (isSent(prompt) ? prompt : { ...prompt, isOffered })) });
}

/** Lets a command that was told of its failure be repeated with the same id. */
export function releasePromptId(draft: Draft, id: string): void {
	draft.update({ acceptedPromptIds: draft.state.acceptedPromptIds.difference(new Set([id])) });
}

export function logDroppedTexts(draft: Draft, texts: string[]): void {
	if (texts.length > 0) addLogEntry(draft, { code: "queueDropped", texts });
}

/** Removes and logs the prompts that match `shouldDrop`. By default that leaves those in omp's own queue to omp. */
export function dropPrompts(draft: Draft, shouldDrop = (prompt: Prompt) => !isSent(prompt)): void {
	const dropped = draft.state.prompts.filter(shouldDrop);
	removePrompts(draft, dropped);
	logDroppedTexts(
		draft,
		dropped.map(({ text }) => text),
	);
}

/** Removes the oldest sent prompt with `text`, which omp has now put in the conversation or removed from its queue. */
export function removeSentPrompt(draft: Draft, text: string): void {
	const prompt = draft.state.prompts.find(prompt => isSent(prompt) && isSameText(prompt.text, text));
	if (prompt) removePrompts(draft, [prompt]);
}

export function sendPrompt(draft: Draft, prompt: Prompt): void {
	const { prompts } = draft.state;
	const sent = { ...prompt, sentAt: draft.context.now };
	draft.update({
		prompts: prompts.map(other => (other === prompt ? sent : other)),
		precedingWork: { kind: "unfinished" },
	});
	draft.emit({ type: "sendPrompt", prompt: sent });
}

/** Sends the prompts that a dialog has held. They were not written as the answer to a question either. */
export function sendHeldPrompts(draft: Draft): void {
	const heldPrompts = draft.state.prompts.filter(prompt => prompt.isHeld && !isSent(prompt));
	if (heldPrompts.length === 0 || getHoldReason(draft.state) || hasOpenQuestion(draft.state)) return;
	for (const prompt of heldPrompts) sendPrompt(draft, prompt);
}

/**
 * omp's "Approve and execute" moves to a new session while the plan review is open, so the prompts that wait for the
 * review move with it. Returns whether `previous` had any.
 */
export function carryOverPlanPrompts(draft: Draft, previous: SessionState): boolean {
	const { state, context } = draft;
	const hadReview =
		previous.planRunDeadline !== undefined || listOpenDialogs(previous).some(({ what }) => what === "plan");
	const prompts = previous.prompts.filter(prompt => !isSent(prompt));
	if (!hadReview || prompts.length === 0 || state.sessionId === previous.sessionId || state.log.length > 0)
		return false;
	for (const prompt of prompts) addPrompt(draft, prompt);
	draft.update({ planRunDeadline: context.now + PLAN_RUN_TIMEOUT_MS });
	return true;
}

/** Returns the prompt that is next to run, once the main agent and all subagents have finished the work ahead of it. */
export function findNextPrompt(state: SessionState): Prompt | undefined {
	const { prompts, precedingWork } = state;
	if (precedingWork.kind !== "finished" || prompts.length === 0 || prompts.some(isSent)) return undefined;
	if (getHoldReason(state)) return undefined;
	return hasRunningSubagent(state) || listEpisodes(state).length > 0
		? undefined
		: prompts.find(({ isOffered }) => !isOffered);
}

export function sendNextPromptIfDue(draft: Draft): void {
	const { precedingWork } = draft.state;
	const prompt = findNextPrompt(draft.state);
	if (prompt && precedingWork.kind === "finished" && draft.context.now >= precedingWork.sendAt) {
		sendPrompt(draft, prompt);
	}
}

/** An idle omp starts a run for a sent prompt within this time. */
const DELIVERY_TIMEOUT_MS = 5 * SECOND;

/** Whether a prompt has been sent and no run is under way that could take it. */
export const hasUndeliveredPrompt = ({ prompts, run }: SessionState): boolean =>
	run.status !== "active" && prompts.some(isSent);

/** Call only while omp is idle. omp raises no event if the user takes a prompt back out of its queue. */
export function dropUndeliveredPrompts(draft: Draft): void {
	const { state, context } = draft;
	const isOverdue = ({ sentAt }: Prompt) => sentAt !== undefined && context.now - sentAt >= DELIVERY_TIMEOUT_MS;
	if (!hasUndeliveredPrompt(state) || !state.prompts.some(isOverdue)) return;
	const hasPrecedingWork = state.precedingWork.kind === "finished" || listEpisodes(state).length > 0;
	dropUndelivered(draft, state.prompts.filter(isOverdue), hasPrecedingWork);
}

/** Drops the prompt that omp has rejected. omp also rejects for a later error, when the prompt is no longer queued. */
export function rejectPrompt(draft: Draft, id: string, error: string): void {
	const { prompts, run } = draft.state;
	const rejected = prompts.filter(prompt => prompt.id === id);
	if (rejected.length === 0) return;
	releasePromptId(draft, id);
	dropUndelivered(draft, rejected, run.status === "active" || listEpisodes(draft.state).length > 0, error);
}

/** Drops `undelivered`. Without other work, nothing would start the rest of the queue, so the work has failed. */
function dropUndelivered(draft: Draft, undelivered: Prompt[], hasOtherWork: boolean, error?: string): void {
	const outcome = { kind: "notDelivered", error: error ?? "omp started no run for it" } as const;
	resolveCommands(draft, ({ id }) => (undelivered.some(prompt => prompt.id === id) ? outcome : undefined));
	dropPrompts(draft, prompt => undelivered.includes(prompt) || (!hasOtherWork && !isSent(prompt)));
	// A run that the user has interrupted since has its own outcome.
	const outcomeAt = draft.state.lastOutcome?.at ?? 0;
	if (hasOtherWork || undelivered.some(({ sentAt = 0 }) => outcomeAt > sentAt)) return;
	addLogEntry(draft, { code: "promptNotStarted", text: error && summarizeText(error) });
}
