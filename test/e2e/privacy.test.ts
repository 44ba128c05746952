import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { HOUR, MINUTE } from "../../time";
import { startDashboard } from "../support/dashboard";
import { TASK } from "../support/environment";
import { scenario } from "../support/scenario";
import { waitUntil } from "../support/wait";
import { createHttpError } from "../support/wire";

const API_KEY = `sk-ant-api03-${"Zq7x".repeat(8)}`;
/** No pattern matches this, so it is recognized only as the value of a variable. */
const GATEWAY_PASSWORD = "opensesame";

function readFiles(testEnv, pattern) {
	const paths = [...new Bun.Glob(pattern).scanSync({ cwd: testEnv.home, dot: true })];
	return paths.map(path => testEnv.read(path)).join("\n");
}

const readExtensionLog = testEnv =>
	readFiles(testEnv, ".omp/logs/*.log")
		.split("\n")
		.filter(line => line.includes('"message":"auto-resume'))
		.join("\n");

scenario(
	"a provider's error is redacted everywhere, and reaches the desktop and the phone as plain text",
	{ env: { DISPLAY: ":77", GATEWAY_PASSWORD }, settings: { PUSH_NAMES: "on" }, needs: [process.platform === "linux"] },
	async (testEnv, api) => {
		testEnv.writeExecutable("notify-send", 'for last; do :; done; printf "%s\\n" "$last" > "$HOME/desktop"');
		testEnv.cwd = join(testEnv.home, "a\x1b[31mb\x07c\nd");
		mkdirSync(testEnv.cwd);
		const link = "<a href=x>R&D</a>";
		api.intercept = () => createHttpError(400, `${API_KEY} and ${GATEWAY_PASSWORD} are disabled. ${link}`);
		const expectedDetail = `[redacted] and [redacted] are disabled. ${link}`;

		const omp = await testEnv.startRpc();
		omp.prompt(TASK);
		const { id, outcome } = await testEnv.waitForSession(session => session.outcome?.kind === "failed");
		expect(outcome.text).toContain(expectedDetail);
		testEnv.advanceClock(20 * MINUTE);
		expect(await waitUntil(() => testEnv.read("desktop"))).toMatch(
			/^ab c d: .* \[redacted\] and \[redacted\] are disabled\. &lt;a href=x&gt;R&amp;D&lt;\/a&gt;\n$/,
		);
		expect((await waitUntil(() => api.pushes[0])).body).toMatch(/^ab c d: anthropic [^[]*$/);

		const { call } = await startDashboard(testEnv);
		const outputs = [
			readFiles(testEnv, ".omp/agent/auto-resume/sessions/*.json"),
			(await testEnv.runCli("log")).stdout,
			await omp.command("log"),
			await (await call(`/api/sessions/${id}/messages`)).text(),
		];
		for (const output of outputs) expect(output).toContain(expectedDetail);
		expect([...outputs, readExtensionLog(testEnv)].join()).not.toMatch(/Zq7x|opensesame/);
	},
);

scenario("a cancelled prompt is shown to the user, and omitted from omp's log", async testEnv => {
	const { omp } = await testEnv.startBlockedSession(HOUR);
	await testEnv.runCli("send", "--queue", "project", "merger");
	await omp.command("cancel");
	await omp.waitForToast(/not sent: "merger"/);
	await waitUntil(() => readExtensionLog(testEnv).includes("not sent"));
	expect(readExtensionLog(testEnv)).toContain("Claude 5 Hour limit reached");
	expect(readExtensionLog(testEnv)).not.toMatch(/merger|example\.test/);
});
