// Finds, reopens or starts one repository's session, and delivers its pending prompt or goal.

import { controlSession } from "../registry/control";
import { isLive, type ListedSession } from "../registry/list";
import { formatOmpCommand, isSaved } from "../registry/resume-command";
import type { Repository } from "./config";
import { deliverPrompt, hasPendingPrompt, markPending } from "./prompt-delivery";
import { compareNewestFirst, type OpenResult, planRestore, type RestorePlan, reopenSession } from "./restore";
import { createLaunchSpec, findRunningSession, startOmp, waitForSession } from "./start";

const DELIVERY_TEXTS = {
	sent: "was sent",
	afterWait: "is queued for after the wait",
	afterWork: "is queued for after the current run",
};

export interface SessionInventory {
	all: ListedSession[];
	/** The stopped sessions that can be reopened. */
	reopenable: RestorePlan[];
}

export function isPlanFor({ name, path }: Pick<Repository, "name" | "path">, plan: RestorePlan): boolean {
	return plan.launch.name === name && plan.path === path;
}

function filterLaunchedFor({ name, path }: Repository, all: ListedSession[]): ListedSession[] {
	return all.filter(({ cwd, launch }) => cwd === path && launch?.name === name);
}

async function findRunningForRepository(repository: Repository, all: ListedSession[]): Promise<OpenResult | undefined> {
	const localSession = await findRunningSession(repository.name, repository.path);
	if (localSession) return { session: localSession, text: "already running" };
	const session = filterLaunchedFor(repository, all).find(isLive);
	return session && { session, text: "already running, on another tmux server" };
}

async function deliverPendingPrompt(repository: Repository, { session, text }: OpenResult): Promise<string> {
	const timing = hasPendingPrompt(repository) && (await deliverPrompt(repository, session));
	return timing ? `${text}; its new ${repository.goal ? "goal" : "prompt"} ${DELIVERY_TEXTS[timing]}` : text;
}

/** Starts omp under `name`, and delivers the repository's prompt or goal if it is pending. */
export async function startNewConversation(repository: Repository, name = repository.name): Promise<string> {
	const { prompt, goal } = repository;
	const isPending = hasPendingPrompt(repository);
	const { pane, started } = startOmp(createLaunchSpec({ ...repository, name }));
	const session = await waitForSession(pane);
	if (!started) return "already running";
	if (!isPending)
		return prompt || goal ? `started (its ${goal ? "goal" : "prompt"} was given before; see --fresh)` : "started";
	await deliverPrompt(repository, session);
	return `started, with its ${goal ? "goal" : "first prompt"}`;
}

/** Reopens the last conversation, or starts a new one if a prompt or a goal is pending. */
async function startOrReopenLast(repository: Repository, all: ListedSession[]): Promise<string> {
	const [last] = filterLaunchedFor(repository, all)
		.filter(session => session.state === "ended" && isSaved(session))
		.sort(compareNewestFirst);
	if (!last || hasPendingPrompt(repository)) return startNewConversation(repository);
	const plan = planRestore(last, [repository]);
	if ("flags" in plan) return (await reopenSession(plan)).text;
	return `${await startNewConversation(repository)}. Its last conversation was not reopened: ${plan.advice}`;
}

export async function ensureSession(repository: Repository, { all, reopenable }: SessionInventory): Promise<string> {
	const stopped = reopenable.find(plan => isPlanFor(repository, plan));
	const opened = (await findRunningForRepository(repository, all)) ?? (stopped && (await reopenSession(stopped)));
	if (opened) return deliverPendingPrompt(repository, opened);
	const text = await startOrReopenLast(repository, all);
	const manualSessions = all.filter(({ cwd, launch }) => cwd === repository.path && !launch);
	if (manualSessions.some(isLive)) return `${text}, beside an agent that was started by hand in that directory`;
	const isUnrestorable = (session: ListedSession) =>
		session.state === "stopped" && !reopenable.some(plan => plan.session === session);
	const hasUnrestorableSession = [...manualSessions, ...filterLaunchedFor(repository, all)].some(isUnrestorable);
	return hasUnrestorableSession ? `${text}. This is not the session that stopped in that directory` : text;
}

export async function startFreshSession(
	repository: Repository,
	{ all, reopenable }: SessionInventory,
): Promise<string> {
	if (await findRunningForRepository(repository, all))
		return `already running, so not started afresh. Run "down ${repository.name}" first`;
	markPending(repository);
	const text = await startNewConversation(repository);
	const stopped = reopenable.find(plan => isPlanFor(repository, plan))?.session;
	if (!stopped) return text;
	// The next `up` would otherwise reopen it beside the new one.
	const cancelled = await controlSession(stopped, { type: "cancel" });
	return `${text}. Its stopped work: ${cancelled.text} To open that conversation: ${formatOmpCommand(stopped)}`;
}
