import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { ROOT } from "../support/environment";
import { scenario } from "../support/scenario";
import { TMUX } from "../support/tools";
import { waitUntil } from "../support/wait";

const startDemo = (testEnv, ...args) => testEnv.spawn([process.execPath, join(ROOT, "test/demo/main.ts"), ...args]);

scenario("without a terminal the demo prints the limit and the resume, and removes its files", async testEnv => {
	const { code, stdout } = await startDemo(testEnv).done;
	expect(stdout).toMatch(/first part.*limit reached.*resuming in \d+s.*user: continue.*Both parts are written/s);
	expect([code, readdirSync(testEnv.env.TMPDIR)]).toEqual([0, []]);
});

scenario("the dashboard's demo has four live sessions, and a backlog", { needs: [TMUX] }, async testEnv => {
	const demoProcess = startDemo(testEnv, "--dash");
	try {
		const [url] = await waitUntil(() => demoProcess.stdout.match(/^http\S+/));
		const fetchJson = async route => (await fetch(url.replace("/?", `/api/${route}?`))).json();
		const sessions = (await fetchJson("sessions")).sessions.filter(({ name }) => !name.startsWith("shop-task-"));
		expect(sessions.map(({ name }) => name).sort()).toEqual(["billing", "deploy", "docs", "greeter"]);
		expect(sessions[0]).toMatchObject({ name: "deploy", outcome: { kind: "asking" } });
		for (const [index, state] of ["done", "asking", "done"].entries()) {
			await waitUntil(async () => (await fetchJson("report")).report.entries[index].state === state);
		}
	} finally {
		await demoProcess.kill("SIGINT");
	}
	expect(readdirSync(testEnv.env.TMPDIR)).toEqual([]);
});
