// For tests of `up`, `down` and `work`.

import { join } from "node:path";
import { SessionList } from "../../registry/list";
import { ROOT } from "./environment";
import { waitUntil } from "./wait";
import { anthropic } from "./wire";

export const CONFIG = ".omp/agent/auto-resume.yml";

/** Removes the preflight check from the output of `up`. */
export const omitPreflight = stdout => stdout.replace(/\nBefore you leave:.*/s, "");

export const getCliCommand = (testEnv, ...args) => [...testEnv.bun, join(ROOT, "cli/main.ts"), ...args];

/** Such as "api waiting, web idle", in the order of the names. */
export async function getStates(testEnv) {
	const sessions = await testEnv.listSessions();
	return sessions
		.map(({ name, state }) => `${name} ${state}`)
		.sort()
		.join(", ");
}

export async function waitForStates(testEnv, expected) {
	let actual = "";
	await waitUntil(async () => {
		actual = await getStates(testEnv);
		return actual === expected;
	}).catch(() => {
		throw new Error(`The sessions never became "${expected}". They are "${actual}".`);
	});
}

/** The lines that a command printed, sorted, since repositories come up side by side. */
export async function getOutputLines(testEnv, ...args) {
	const { stdout, stderr } = await testEnv.runCli(...args);
	return (omitPreflight(stdout) + stderr).split("\n").filter(Boolean).sort();
}

export function configureRepositories(testEnv, repositories) {
	for (const { path } of repositories) testEnv.write(`${path}/.git/HEAD`, "");
	const absolute = repositories.map(repository => ({ ...repository, path: `~/${repository.path}` }));
	testEnv.write(CONFIG, { version: 1, repositories: absolute });
}

/** A response that does not begin until `released` resolves, which keeps its agent mid-turn. */
export function createPendingResponse(released = new Promise(() => {}), response = anthropic.createResponse(["DONE"])) {
	const body = new ReadableStream({
		async start(stream) {
			stream.enqueue(": held\n\n");
			await released;
			stream.enqueue(await response.text());
			stream.close();
		},
	});
	return new Response(body, { headers: response.headers });
}

export const createBashCall = command => ({ tool: "bash", input: { command } });

/** A reply that runs one command and then hangs. */
export function createHangingReply(command) {
	let hasRun = false;
	return () => {
		if (hasRun) return createPendingResponse();
		hasRun = true;
		return [createBashCall(command)];
	};
}

/** Returns the full record of each running omp, with its pid and flags. */
export async function listRunningOmps(testEnv) {
	const list = new SessionList(testEnv.store);
	const { sessions } = await list.read().finally(() => list.close());
	return sessions.filter(({ process }) => process === "running");
}
