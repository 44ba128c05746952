// The staged incidents. `start` starts omp and returns a function that sends it the task. It defaults to RPC mode.
// `stage` starts the incident, and returns:
//   recoversAt     when a request would succeed again, on a machine that is awake
//   checkpoints    the earlier times at which the clock stops, so that omp can make a failed attempt
//   onBlocked      runs after the first request, before the checkpoints
//   recover        runs at `recoversAt`, if time alone does not end the incident
//   hasResumed     returns whether the work has resumed, if one successful request does not show that

import { join } from "node:path";
import { HOUR, MINUTE, SECOND } from "../../time";
import { delegateToSubagents } from "../support/delegate";
import { TASK } from "../support/environment";
import {
	configureRepositories,
	createHangingReply,
	createPendingResponse,
	listRunningOmps,
} from "../support/launching";
import { waitUntil } from "../support/wait";
import { createHttpError, createProxyError, createSpendLimitError, createTruncatedResponse } from "../support/wire";
import { getPanePid, limitToCores, openTerminal, waitForQuiescence } from "./tools";

const SESSION_ID = crypto.randomUUID();
/** Loads the test clock on worker threads, where omp's own wait in a subagent would otherwise read the real clock. */
const WORKER_CLOCK_EXTENSION = `if (!Bun.isMainThread && !globalThis.hasTestClock) {
	globalThis.hasTestClock = true;
	await import(${JSON.stringify(join(import.meta.dirname, "../support/clock.ts"))});
}
export default () => {};`;
const ROUNDS_OF_LOOP_3 = 4;
/** Enough failed attempts for a backoff to reach its maximum interval. */
const ATTEMPT_COUNT = 8;

/** Returns `count` times, the last just before `end`, which is the worst case for polling. */
function listCheckpoints(from, end, count) {
	const last = end - 20 * SECOND;
	return Array.from(
		{ length: count },
		(_, index) => last - ((last - from) * (count - 1 - index)) / Math.max(1, count - 1),
	);
}

function stageLimit(api, durationMs, limit) {
	const recoversAt = api.limit(durationMs, limit);
	return { recoversAt, checkpoints: [recoversAt - HOUR] };
}

function stageRecovery(api, delayMs, recover, attemptCount = 1) {
	const recoversAt = api.now() + delayMs;
	return { recoversAt, checkpoints: listCheckpoints(api.now() + 5 * MINUTE, recoversAt, attemptCount), recover };
}

const startInTerminal =
	(testEnv, ...args) =>
	() =>
		openTerminal(testEnv, ...args, TASK);

function startWithUp(testEnv) {
	configureRepositories(testEnv, [{ path: "project", prompt: TASK }]);
	return () => limitToCores(() => testEnv.runCli("up"));
}

/** Repeats Enter until a request is sent, since omp ignores Enter until its start has finished. */
async function submitFirstPrompt(testEnv, terminal, prompt) {
	await waitForQuiescence(testEnv);
	await terminal.submit(prompt);
	await waitUntil(async () => {
		await waitForQuiescence(testEnv);
		if (testEnv.api.requests.length > 0) return true;
		terminal.press("Enter");
	});
}

/** Kills the only omp. If it has a supervisor, waits until the next omp has started. */
async function crashOmp(testEnv) {
	const [supervised] = await listRunningOmps(testEnv);
	process.kill(supervised?.pid ?? getPanePid(testEnv, "%0"), "SIGKILL");
	if (supervised)
		await waitUntil(async () => (await listRunningOmps(testEnv)).some(({ pid }) => pid !== supervised.pid));
}

export const INCIDENTS = {
	"on time": { stage: ({ api }) => stageLimit(api, 2 * HOUR) },
	suspend: { stage: ({ api }) => ({ recoversAt: api.limit(HOUR) + HOUR, checkpoints: [] }) },
	late: {
		stage({ api }) {
			const reset = api.limit(105 * MINUTE, { lateMs: 15 * MINUTE });
			const recoversAt = reset + 15 * MINUTE;
			return { recoversAt, checkpoints: listCheckpoints(reset + 2 * SECOND, recoversAt, ATTEMPT_COUNT) };
		},
	},
	early: {
		stage({ api }) {
			api.limit(50 * HOUR, { window: "7d" });
			return stageRecovery(api, 2 * HOUR, () => api.lift());
		},
	},
	"new login": {
		stage(testEnv) {
			testEnv.api.limit(50 * HOUR, { window: "7d" });
			return stageRecovery(testEnv.api, 2 * HOUR, () => testEnv.logIn("b"));
		},
	},
	outage: {
		stage({ api }, { outageHeaders }) {
			api.intercept = () => createHttpError(529, "Overloaded", outageHeaders);
			return stageRecovery(api, 2 * HOUR, () => (api.intercept = () => {}), ATTEMPT_COUNT);
		},
	},
	restart: {
		start: testEnv => startInTerminal(testEnv, "--session-id", SESSION_ID),
		stage: testEnv => ({
			...stageLimit(testEnv.api, 2 * HOUR),
			async onBlocked() {
				await testEnv.killTmux("SIGTERM");
				// Unlike `--continue`, `--restore` makes omp itself continue an interrupted turn.
				const terminal = await openTerminal(testEnv, "--restore", SESSION_ID);
				await terminal.waitForText(new RegExp(TASK));
			},
		}),
	},
	fallback: {
		retry: { fallbackChains: { default: ["openai-codex/gpt-6.1-sol"] } },
		prepare: testEnv => testEnv.logIn("a", "openai-codex"),
		stage({ api }) {
			api.limit(60 * HOUR, { window: "7d", provider: "openai-codex" });
			const onBlocked = () => waitUntil(() => api.rejected.some(({ provider }) => provider === "openai-codex"));
			return { ...stageLimit(api, 2 * HOUR, { provider: "anthropic" }), onBlocked };
		},
	},
	loop: {
		async start(testEnv) {
			const terminal = await openTerminal(testEnv);
			return () => submitFirstPrompt(testEnv, terminal, `/loop 3 ${TASK}`);
		},
		stage: ({ api }) => ({
			...stageLimit(api, 2 * HOUR),
			hasResumed: () => api.succeeded.length >= ROUNDS_OF_LOOP_3,
		}),
	},
	"many subagents": {
		prepare: testEnv => testEnv.write(".omp/agent/extensions/worker-clock.ts", WORKER_CLOCK_EXTENSION),
		stage(testEnv) {
			const { reset, findFirstRequests } = delegateToSubagents(testEnv, 12, 2 * HOUR);
			const hasResumed = () => findFirstRequests(testEnv.api.succeeded).length === 12;
			const onBlocked = () => waitUntil(() => testEnv.api.rejected.length > 0);
			return { recoversAt: reset, checkpoints: [reset - HOUR], onBlocked, hasResumed };
		},
	},
	crash: {
		start: (testEnv, subject) => (subject.extension === null ? startInTerminal(testEnv) : startWithUp(testEnv)),
		stage(testEnv) {
			const { api } = testEnv;
			api.reply = createHangingReply("true");
			async function recover() {
				api.reply = () => ["DONE"];
				await crashOmp(testEnv);
			}
			return {
				recoversAt: api.now() + 10 * MINUTE,
				checkpoints: [],
				onBlocked: () => waitUntil(() => api.requests.length === 2),
				recover,
				hasResumed: () => api.succeeded.length > 2,
			};
		},
	},
	"billing cap": {
		stage({ api }) {
			const staged = stageLimit(api, 2 * HOUR);
			api.intercept = ({ at }) => (at < staged.recoversAt ? createSpendLimitError() : undefined);
			return staged;
		},
	},
	"HTML 403": {
		stage({ api }) {
			api.intercept = createProxyError;
			return stageRecovery(api, 2 * HOUR, () => (api.intercept = () => {}), ATTEMPT_COUNT);
		},
	},
	truncated: {
		stage({ api }) {
			const released = Promise.withResolvers();
			api.reply = () =>
				createPendingResponse(released.promise, createTruncatedResponse("There are three parts. First"));
			function recover() {
				api.reply = () => ["DONE"];
				released.resolve();
			}
			return {
				recoversAt: api.now() + 10 * MINUTE,
				checkpoints: [],
				recover,
				hasResumed: () => api.succeeded.length > 1,
			};
		},
	},
};
