// One notification must not suppress another that goes to a different destination or is about a different dialog.

import { expect } from "vitest";
import { HOUR, MINUTE } from "../../time";
import { getTitles } from "../support/attempts";
import { TASK } from "../support/environment";
import { createBashCall } from "../support/launching";
import { scenario } from "../support/scenario";
import { TMUX } from "../support/tools";
import { waitForTicks, waitUntil } from "../support/wait";

scenario(
	"an omp -p with no display and another ntfy topic does not silence a session behind the same limit",
	{ needs: [process.platform === "linux"] },
	async (testEnv, api) => {
		testEnv.writeExecutable("notify-send", 'echo "$@" >> "$HOME/desktop"');
		api.limit(HOUR);
		testEnv.startPrintMode(TASK);
		await waitUntil(() => api.pushes.length);
		Object.assign(testEnv.env, { DISPLAY: ":77", OMP_AUTO_RESUME_NTFY_URL: `${api.ntfyUrl}-two` });
		const omp = await testEnv.startRpc();
		omp.prompt(TASK);
		await omp.waitForCountdown();
		await waitUntil(() => testEnv.read("desktop") && api.pushes.length === 2);
		expect(testEnv.read("desktop")).toContain("omp is waiting");
		expect(getTitles(api.pushes)).toEqual(["omp is waiting", "omp is waiting"]);
	},
);

scenario(
	"a subagent's approval request does not replace the deferred notification of its parent's question",
	{ needs: [TMUX], settings: { IDLE_SECONDS: 600 }, config: { tools: { approval: { bash: "prompt" } } } },
	async (testEnv, api) => {
		testEnv.write(
			".omp/agent/agents/counter.md",
			"---\nname: counter\ndescription: Counts\nblocking: false\n---\nCount.\n",
		);
		const tasks = [{ agent: "counter", task: "Count the rows", solutionSpace: "narrow" }];
		const html = '<form><label>Drop the invoices?<input type="checkbox" name="drop"></label></form>';
		const subagentResponse = Promise.withResolvers();
		const parentCalls = [
			{ tool: "task", input: { context: "none", tasks } },
			{ tool: "ask", input: { html } },
		];
		api.reply = ({ body }) => (body.includes(TASK) ? [parentCalls.shift()] : subagentResponse.promise);
		const tui = await testEnv.startTui();
		await tui.submit(TASK);
		await tui.waitForText(/Drop the invoices\?/);
		subagentResponse.resolve([createBashCall("wc -l rows.csv")]);
		await waitUntil(async () => /Subagent .*approval/.test((await testEnv.runCli("log")).stdout));
		testEnv.advanceClock(20 * MINUTE);
		await waitUntil(() => api.pushes.length);
		await waitForTicks();
		expect(api.pushes.map(({ body }) => body)).toContain("The agent has a question.");
	},
);
