// Delivers a repository's prompt or goal once. It is pending again after another one has been delivered.

import { UserError } from "../errors";
import type { ListedSession } from "../registry/list";
import { getDataDirectory } from "../registry/omp-directories";
import { usePromptMarks } from "../store/prompt-marks";
import type { Repository } from "./config";
import { deliverMessage } from "./deliver-message";

type DeliveryTiming = "sent" | "afterWait" | "afterWork";

const computeHash = (...parts: unknown[]): string => Bun.SHA256.hash(JSON.stringify(parts), "hex");

function getMarkKey({ name, path, prompt, goal }: Repository): { hash: string; owner: string } {
	return { hash: computeHash(name, path, goal ? { goal } : prompt), owner: computeHash(name, path) };
}

export function hasPendingPrompt(repository: Repository): boolean {
	if (!repository.prompt && !repository.goal) return false;
	const { hash } = getMarkKey(repository);
	return usePromptMarks(getDataDirectory(), database => database.findPromptMark(hash)?.requestId !== null);
}

export function markPending(repository: Repository): void {
	usePromptMarks(getDataDirectory(), database => database.deletePromptMarks(getMarkKey(repository)));
}

/** Also deletes the repository's other marks. Returns false if it was already marked, as by a concurrent `up`. */
export function markDelivered(repository: Repository): boolean {
	const key = getMarkKey(repository);
	return usePromptMarks(getDataDirectory(), database => {
		const isPending = database.findPromptMark(key.hash)?.requestId !== null;
		database.deletePromptMarks(key);
		database.savePromptMark({ ...key, requestId: null });
		return isPending;
	});
}

/** Returns the idempotency id, which a concurrent or a later `up` shares. Returns null after a confirmed delivery. */
function claimRequestId(repository: Repository): string | null {
	const key = getMarkKey(repository);
	return usePromptMarks(getDataDirectory(), database => {
		const mark = database.findPromptMark(key.hash) ?? { ...key, requestId: crypto.randomUUID() };
		database.savePromptMark(mark);
		return mark.requestId;
	});
}

function getDeliveryTiming({ state, wait, result }: ListedSession): DeliveryTiming {
	// Behind a wait that needs the user, a queued prompt would never run.
	if (wait) return wait.stage === "offered" || wait.stage === "credential" ? "sent" : "afterWait";
	return state === "working" || result?.kind === "asking" ? "afterWork" : "sent";
}

/** Delivers the prompt or the goal to a running session. Returns when it runs, or undefined if it was delivered before. */
export async function deliverPrompt(
	repository: Repository,
	session: ListedSession,
): Promise<DeliveryTiming | undefined> {
	const { prompt, goal } = repository;
	const requestId = claimRequestId(repository);
	if (requestId === null) return undefined;
	const timing = getDeliveryTiming(session);
	const type = timing === "sent" ? "send" : "queue";
	const delivery = await deliverMessage(session, { type, text: goal || prompt, isGoal: goal !== "", requestId });
	const subject = goal ? "Its goal" : "Its prompt";
	if (delivery.kind === "rejected") {
		// The session may remember the id of a prompt that omp then refused, so the next `up` needs a new one.
		markPending(repository);
		throw new UserError(`${subject} was not taken. ${delivery.reason}`);
	}
	if (delivery.kind === "unanswered") {
		throw new UserError(`${subject} was sent, but omp has not confirmed it. Run "up" again: a session takes it once.`);
	}
	const isFirst = markDelivered(repository);
	if (delivery.kind === "failed") throw new UserError(`${subject} was given, but the run failed. ${delivery.reason}`);
	return isFirst ? timing : undefined;
}
