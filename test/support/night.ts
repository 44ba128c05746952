// Sets up five real sessions, each with a different state after eight hours.

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { HOUR } from "../../time";
import { Rpc } from "./process";
import { createHttpError } from "./wire";

export const LAST_ANSWER = "Rewrote the install guide and checked all 41 links.";
export const APPROVAL = "npm run migrate";
export const QUEUED = "Then update the changelog";

async function startSession(testEnv, name, args = [], env = {}) {
	const cwd = join(testEnv.home, "code", name);
	mkdirSync(cwd, { recursive: true });
	const omp = testEnv.spawn([...testEnv.omp, "--mode", "rpc", ...args], { stdin: "pipe", cwd, env }, Rpc);
	await omp.call({ type: "get_state" });
	return omp;
}

/**
 * `docs` has finished, `search` has given up, `billing` is asking, `mobile` was killed at work, and `reports` still
 * waits, with a message queued. It sets the clock back eight hours, and then advances it.
 * Returns each session's omp by its name.
 */
export async function startFiveSessions(testEnv) {
	const { api } = testEnv;
	const { reply, intercept } = api;
	const waitForSession = (name, predicate) =>
		testEnv.waitForSession(session => session.name === name && predicate(session));
	const waitForOutcome = (name, kind) => waitForSession(name, ({ outcome }) => outcome?.kind === kind);
	testEnv.advanceClock(-8 * HOUR);
	const docs = await startSession(testEnv, "docs");
	const search = await startSession(testEnv, "search", [], { OMP_AUTO_RESUME_OUTAGE_HOURS: "2" });
	const billing = await startSession(testEnv, "billing", ["--approval-mode", "always-ask"]);
	const mobile = await startSession(testEnv, "mobile");
	const reports = await startSession(testEnv, "reports");

	api.reply = () => [LAST_ANSWER];
	docs.prompt("Rewrite the install guide");
	await waitForOutcome("docs", "finished");

	testEnv.advanceClock(HOUR);
	api.intercept = () => createHttpError(529, "Overloaded");
	search.prompt("Rebuild the search index");
	await search.waitForCountdown();
	// A longer gap between two attempts would count as a suspend.
	testEnv.advanceClock(HOUR);
	await waitForSession("search", ({ resumeAt }) => Date.parse(resumeAt) > api.now());
	testEnv.advanceClock(2 * HOUR);
	await waitForOutcome("search", "failed");
	api.intercept = intercept;

	testEnv.advanceClock(HOUR);
	api.reply = () => [{ tool: "bash", input: { command: APPROVAL } }];
	billing.prompt("Rename the invoice columns");
	await waitForOutcome("billing", "asking");

	testEnv.advanceClock(HOUR);
	const requestReceived = Promise.withResolvers();
	// omp saves a conversation only after its first response.
	const steps = [["I will start with the layout.", { tool: "bash", input: { command: "ls" } }]];
	api.reply = () => steps.shift() ?? new Promise(requestReceived.resolve);
	mobile.prompt("Port the settings screen");
	await requestReceived.promise;
	await waitForSession("mobile", ({ state }) => state === "working");
	await mobile.kill();
	api.reply = reply;

	testEnv.advanceClock(2 * HOUR);
	api.limit(2 * HOUR);
	reports.prompt("Chart last quarter's figures");
	await reports.waitForCountdown();
	await testEnv.runCli("send", "--queue", "reports", QUEUED);
	return { docs, search, billing, mobile, reports };
}
