import { existsSync } from "node:fs";
import { expect } from "vitest";
import { HOUR } from "../../time";
import { configureGitRepositories } from "../support/backlog";
import { scenario } from "../support/scenario";
import { LOGIND, TMUX } from "../support/tools";
import { waitForTicks, waitUntil } from "../support/wait";

const needs = [LOGIND];

/** Starts a private bus with a mock logind. Returns a function that checks for this extension's inhibitor lock. */
async function startLogind(testEnv) {
	const address = testEnv.env.DBUS_SYSTEM_BUS_ADDRESS;
	testEnv.spawn(["dbus-daemon", "--session", "--nofork", `--address=${address}`]);
	await waitUntil(() => existsSync(address.split("=")[1]));
	testEnv.spawn([LOGIND, "-m", "dbusmock", "--system", "--template", "logind"]);
	const method = ["/org/freedesktop/login1", "org.freedesktop.login1.Manager.ListInhibitors"];
	const listInhibitors = () =>
		testEnv.spawn(["dbus-send", `--bus=${address}`, "--print-reply", "--dest=org.freedesktop.login1", ...method]).done;
	await waitUntil(async () => (await listInhibitors()).code === 0);
	return async (reason = "Waiting to resume omp") => (await listInhibitors()).stdout.includes(reason);
}

for (const [trigger, endWait] of [
	["the resume", (testEnv, { reset }) => testEnv.advanceClockTo(reset)],
	["a cancel", (_, { omp }) => omp.command("cancel")],
	["a new session", (_, { omp }) => omp.call({ type: "new_session" })],
]) {
	scenario(`the machine is kept awake until ${trigger}`, { needs }, async testEnv => {
		const isInhibited = await startLogind(testEnv);
		const wait = await testEnv.startBlockedSession(HOUR);
		expect(await isInhibited()).toBe(true);
		await endWait(testEnv, wait);
		await waitUntil(async () => !(await isInhibited()));
	});
}

scenario("a longer wait keeps the machine awake for its last 8 hours only", { needs }, async testEnv => {
	const isInhibited = await startLogind(testEnv);
	await testEnv.startBlockedSession(9 * HOUR, { window: "7d" });
	await waitForTicks();
	expect(await isInhibited()).toBe(false);
	testEnv.advanceClock(2 * HOUR);
	await waitUntil(isInhibited);
});

scenario("keepAwake off lets the machine sleep", { needs, settings: { KEEP_AWAKE: "off" } }, async testEnv => {
	const isInhibited = await startLogind(testEnv);
	await testEnv.startBlockedSession(HOUR);
	expect(await isInhibited()).toBe(false);
});

scenario(
	"a backlog that is held for a limit keeps the machine awake until its runner ends",
	{ needs: [LOGIND, TMUX, Bun.which("systemd-inhibit")] },
	async testEnv => {
		const isInhibited = await startLogind(testEnv);
		const { omp } = await testEnv.startBlockedSession(HOUR);
		await omp.command("cancel");
		configureGitRepositories(testEnv, { api: {} });
		await testEnv.runCli("task", "add", "api", "First");
		const { stdout } = await testEnv.runCli("up");
		expect(stdout).toContain("limit resets at");
		await waitUntil(() => isInhibited("Running the omp backlog"));
		await testEnv.killTmux();
		await waitUntil(async () => !(await isInhibited("Running the omp backlog")));
	},
);
