// Pure: the rules under which a repository's backlog starts no task now. Each rule says why.

import { isInReserve } from "../episode/budget";
import type { Repository } from "../launch/config";
import type { UsageWindow } from "../predicate";
import { formatBlockName } from "../presentation/wording";
import type { ListedSession } from "../registry/list";
import type { Settings } from "../settings";
import { deferralReasonSchema } from "../store/log-entry";
import type { ActiveBacklog, Task } from "../store/task";
import { formatTime, HOUR, MINUTE } from "../time";
import type { Account } from "../usage-client";

/** This many consecutive tasks that fail with one error make it likely that every task would. */
const MAX_IDENTICAL_FAILURES = 3;
/** The shell's exit codes for a command that cannot be run. */
const COMMAND_ERROR_EXIT_CODES = [126, 127];
/**
 * After this, a limit may have been reset early or an account added. The next task's omp then starts and reads a new usage
 * report, which holds the task again before its prompt is sent.
 */
const USAGE_TTL_MS = 15 * MINUTE;
/** An open question keeps the runner alive, and must not make a task that is added days later start at once. */
const MAX_IDLE_MS = 12 * HOUR;

export interface Hold {
	text: string;
	/** Whether time or another session ends the hold. Otherwise it needs the user, and the backlog is finished. */
	isTemporary: boolean;
	/** When the limit or the wait behind the hold is expected to end. */
	endsAt?: number;
	/** The label of the usage window behind the hold. */
	windowLabel?: string;
}

export interface HoldContext {
	now: number;
	backlog: ActiveBacklog;
	/** Undefined if the config no longer has it. */
	repository: Repository | undefined;
	/** The repository's tasks. */
	tasks: Task[];
	sessions: ListedSession[];
	accounts: Account[];
	/** The model that the next task would use, as "provider/id". Null until an omp with these `args` has shown it. */
	model: string | null;
	/** The time of `up --until`. */
	deadline?: number;
	settings: Pick<Settings, "weeklyReservePercent" | "maxWaitHours" | "keepAwake">;
}

type HoldRule = (context: HoldContext) => Hold | undefined;

const createUserHold = (text: string): Hold => ({ text: `${text} Then run "up".`, isTemporary: false });

const findConfigHold: HoldRule = ({ backlog, repository }) =>
	repository ? undefined : createUserHold(`The config no longer has ${backlog.repository}. Add it again.`);

const findBlockedTaskHold: HoldRule = ({ tasks }) => {
	const blocked = tasks.find(({ reason }) => reason?.kind === "blocked");
	return blocked && createUserHold(`Task ${blocked.id} failed on an error that every task would get. Fix its cause.`);
};

/** Returns a value that is equal for two tasks with the same failure. */
function getFailureKey({ reason, check }: Task): string | undefined {
	if (reason?.kind === "error" || reason?.kind === "crash") return reason.text;
	if (reason?.kind !== "check" || !check) return undefined;
	return COMMAND_ERROR_EXIT_CODES.includes(check.exitCode ?? 0) ? "check cannot run" : `${reason.text} ${check.output}`;
}

const findRepeatedFailureHold: HoldRule = ({ tasks, backlog }) => {
	const recent = tasks
		.filter(({ run, endedAt }) => run?.activatedAt === backlog.activatedAt && endedAt !== null)
		.sort((a, b) => (b.endedAt ?? 0) - (a.endedAt ?? 0))
		.slice(0, MAX_IDENTICAL_FAILURES);
	const keys = recent.map(getFailureKey);
	const failureCount = keys.filter(key => key !== undefined && key === keys[0]).length;
	if (failureCount < MAX_IDENTICAL_FAILURES) return undefined;
	return createUserHold(`${failureCount} tasks in a row failed with the same error. Fix that.`);
};

/** A waiting session probes the provider itself, and its wait ends as soon as a request can succeed. */
const findWaitingSessionHold: HoldRule = ({ sessions, model, now }) => {
	const waiting = sessions.find(({ state, process, wait, model: sessionModel }) => {
		// A subagent's wait can be for another model.
		const isWaiting = (state === "waiting" || wait?.stage === "credential") && wait?.subagents === 0;
		// Each repository has its own budget.
		const isBudgetWait =
			wait?.stage === "deadline" || wait?.stop?.cause === "deadline" || wait?.stop?.cause === "reserve";
		// A suspended omp, or one whose user is typing, keeps its wait after the reset.
		const isDeferred = process === "suspended" || deferralReasonSchema.options.some(stage => stage === wait?.stage);
		const isOverdue = isDeferred && (wait?.dueAt ?? 0) <= now;
		return isWaiting && !isBudgetWait && process !== "gone" && !isOverdue && sessionModel === model;
	});
	if (!waiting?.wait) return undefined;
	return { text: `${waiting.name} is waiting for the ${formatBlockName(waiting.wait.stop)}.`, isTemporary: true };
};

/** omp's scoping rules are not available here. A window that this misses costs one rejected request, and then a wait. */
export function countsModel({ scope }: Account["windows"][number], modelId: string): boolean {
	const name = scope.modelId ?? scope.tier;
	return typeof name === "string" ? modelId.toLowerCase().includes(name.toLowerCase()) : scope.shared === true;
}

/** If every known account of the model's provider has a blocking window that counts the model, returns the first to end. */
function findBlockingWindow({ accounts, model, now }: HoldContext, isBlocking: (window: UsageWindow) => boolean) {
	const [provider, ...modelParts] = model?.split("/") ?? [];
	const latestWindows = accounts
		.filter(account => account.provider === provider)
		.map(account =>
			account.windows
				.filter(window => isBlocking(window) && countsModel(window, modelParts.join("/")))
				.map(({ label, resetsAt }) => ({ label, resetsAt: resetsAt ?? 0 }))
				.reduce((latest, window) => (window.resetsAt > latest.resetsAt ? window : latest), { label: "", resetsAt: 0 }),
		);
	const [earliest] = latestWindows.sort((a, b) => a.resetsAt - b.resetsAt);
	if (!earliest || earliest.resetsAt <= now) return undefined;
	return { ...earliest, resetTime: formatTime(earliest.resetsAt, now) };
}

/** Like a session's wait, the hold needs the user if it would last longer than `maxWaitHours`. */
function createWindowHold(context: HoldContext, window: { label: string; resetsAt: number }, text: string): Hold {
	const { backlog, tasks, settings } = context;
	const heldSince = tasks.reduce((latest, { endedAt }) => Math.max(latest, endedAt ?? 0), backlog.activatedAt);
	const isTemporary = window.resetsAt - heldSince <= settings.maxWaitHours * HOUR;
	const advice = isTemporary ? "" : ` That is beyond maxWaitHours (${settings.maxWaitHours}). Run "up" then.`;
	return { text: text + advice, isTemporary, endsAt: window.resetsAt, windowLabel: window.label };
}

/** Whether a window that an account has exhausted is yet to reset, however old its report is. */
export function hasExhaustedWindow(accounts: Account[], now: number): boolean {
	return accounts.some(({ windows }) => windows.some(({ exhausted, resetsAt = 0 }) => exhausted && resetsAt > now));
}

const findExhaustedQuotaHold: HoldRule = context => {
	const isRecent = ({ fetchedAt }: Account) => context.now - fetchedAt < USAGE_TTL_MS;
	const accounts = context.accounts.map(account => (isRecent(account) ? account : { ...account, windows: [] }));
	const window = findBlockingWindow({ ...context, accounts }, ({ exhausted }) => exhausted);
	return window && createWindowHold(context, window, `The ${window.label} limit resets at ${window.resetTime}.`);
};

const findReserveHold: HoldRule = context => {
	const { now } = context;
	const reservePercent = context.settings.weeklyReservePercent;
	const window = findBlockingWindow(context, candidate => isInReserve(candidate, reservePercent, now));
	if (!window) return undefined;
	const text = `weeklyReservePercent (${reservePercent}) keeps the rest of ${window.label}, until ${window.resetTime}.`;
	return createWindowHold(context, window, text);
};

const findDeadlineHold: HoldRule = ({ deadline, now }) => {
	if (deadline === undefined || now < deadline) return undefined;
	return { text: `Stopped by up --until, at ${formatTime(deadline, now)}. Run "up" to continue.`, isTemporary: false };
};

const findIdleHold: HoldRule = ({ backlog: { idleSince }, now }) => {
	if (idleSince === undefined || now - idleSince < MAX_IDLE_MS) return undefined;
	return { text: `No task has run since ${formatTime(idleSince, now)}. Run "up" to continue.`, isTemporary: false };
};

/** In order of precedence. */
const HOLD_RULES: HoldRule[] = [
	findDeadlineHold,
	findConfigHold,
	findBlockedTaskHold,
	findRepeatedFailureHold,
	findIdleHold,
	findReserveHold,
	findWaitingSessionHold,
	findExhaustedQuotaHold,
];

export function findHold(context: HoldContext): Hold | undefined {
	return HOLD_RULES.values()
		.map(rule => rule(context))
		.find(hold => hold !== undefined);
}
