// The agent's `AgentSession`, from omp's registry. The extension API can start and abort a turn, but it cannot hold a
// request, end omp's retry sleep, clear the queue, detect a dialog or detect an abort between two requests.

import type { AgentSession } from "@oh-my-pi/pi-coding-agent";
import type { Host } from "./host";

export const getAgentRegistry = ({ modules }: Host) => modules.agents?.AgentRegistry?.global?.();

/** Returns the session as a partial type, because a later omp may lack any member. */
export function getAgentSession(host: Host): Partial<AgentSession> | undefined {
	return (getAgentRegistry(host)?.get?.(host.ctx.agent.id)?.session as AgentSession | null) ?? undefined;
}

/**
 * Calls `shouldProceed` before each request, from the next run on, until the returned function is called. Unlike an
 * extension's handlers, it has no 30 s timeout.
 */
export function addRequestGate(
	host: Host,
	shouldProceed: (signal?: AbortSignal) => Promise<boolean>,
): (() => void) | undefined {
	return getAgentSession(host)?.agent?.addBeforeModelCall?.(async (_, signal) =>
		(await shouldProceed(signal)) ? undefined : { stop: true },
	);
}

/** Whether omp is shutting down or switching to another session. */
export function isSessionClosing(host: Host): boolean {
	const session = getAgentSession(host);
	return Boolean(session?.isDisposed || session?.isSessionTransitioning);
}

/** Whether an abort now comes from omp itself, which aborts a run to compact, to switch session and to shut down. */
export const isInternalAbort = (host: Host): boolean =>
	isSessionClosing(host) || getAgentSession(host)?.isCompacting === true;

/** Returns omp's title generation signal, the only one that every abort fires, with or without a request in flight. */
export const getAbortSignal = (host: Host): AbortSignal | undefined => getAgentSession(host)?.titleGenerationSignal;

/** Whether omp has a retry, a continuation, a compaction or a session change in progress while it is not streaming. */
export function isBetweenTurns(host: Host): boolean {
	const session = getAgentSession(host);
	return Boolean(session?.isRetrying || session?.hasPostPromptWork) || isInternalAbort(host);
}

/**
 * Cancels omp's sleep between retries. Returns false if it is not sleeping: `abortRetry` would abort a request in
 * flight.
 */
export function endRetrySleep(host: Host): boolean {
	const session = getAgentSession(host);
	if (!session?.abortRetry || !session.isRetrying || session.isRetryRequestInFlight) return false;
	session.abortRetry();
	return true;
}

/**
 * Retries the failed turn with no new message. Unlike a hidden turn, this lets omp return to the first model of its
 * fallback chain. If the turn directly follows a failed tool call, omp replays that call.
 */
export async function retryFailedTurn(host: Host): Promise<boolean> {
	return (await getAgentSession(host)?.retry?.()) === true;
}

export function getQueuedTexts(host: Host): string[] {
	const queue = getAgentSession(host)?.getQueuedMessages?.();
	return queue ? [...queue.steering, ...queue.followUp] : [];
}

/**
 * Clears omp's message queue as Esc does, and returns the texts. After an abort alone, a queued message starts a run.
 */
export function clearOmpQueue(host: Host): string[] {
	const queue = getAgentSession(host)?.clearQueue?.({ forInterrupt: true });
	return queue ? [...queue.steering, ...queue.followUp].map(({ text }) => text) : [];
}

/** Returns the due time of each `/schedule` prompt. omp sends these only in terminal mode. */
export function getScheduledTimes(host: Host): number[] {
	const scheduler = host.ctx.mode === "tui" ? getAgentSession(host)?.scheduledPrompts : undefined;
	const times = scheduler?.prompts.map(({ dueAt }) => dueAt) ?? [];
	// The scheduler's timer does not advance during a suspend. Restarting it sends the overdue prompts.
	if (times.some(dueAt => dueAt < Date.now())) scheduler?.start();
	return times;
}

/** The id that represents the user in omp's registry of what each agent awaits. */
const USER_ID = "@user";

/** Calls `listener` at each change, with whether a dialog awaits the user. The saved-reset dialog raises no event. */
export function watchDialogs(host: Host, listener: (isOpen: boolean) => void): (() => void) | undefined {
	const awaits = getAgentRegistry(host)?.awaits;
	// `blockedVia` lists the agents through which this one awaits the user, and is empty if it awaits the user directly.
	return awaits?.onChange?.(() => listener(awaits.blockedVia(host.ctx.agent.id, USER_ID, 0)?.length === 0));
}

/**
 * Calls `listener` with the id of each agent that no longer has a session. If a worker thread dies, its agents get no
 * `session_shutdown`: omp only detaches their sessions in the registry, and sets their status to parked or aborted.
 */
export function watchAgentExits(host: Host, listener: (id: string) => void): (() => void) | undefined {
	return getAgentRegistry(host)?.onChange?.(({ type, ref }) => {
		const isDetached = type === "status_changed" && !ref.session && ["parked", "aborted"].includes(ref.status);
		if (isDetached || type === "removed") listener(ref.id);
	});
}

/** Whether the agent `id` is this agent or one of its descendants. */
export function isAncestorOf(host: Host, id: string | undefined): boolean {
	const visitedIds = new Set<string>();
	for (
		let agentId = id;
		agentId && !visitedIds.has(agentId);
		agentId = getAgentRegistry(host)?.get?.(agentId)?.parentId
	) {
		if (agentId === host.ctx.agent.id) return true;
		visitedIds.add(agentId);
	}
	return false;
}

/** Resolves once omp has stored each message that has ended. */
export async function waitForStoredMessages(host: Host): Promise<void> {
	await getAgentSession(host)?.settleInFlightMessagePersistence?.();
}

/** Throws if the last write to the session file failed. `pi.appendEntry` reports no error. */
export function assertSessionSaved(host: Host): void {
	getAgentSession(host)?.sessionManager?.flushSync?.();
}
