// Measures the dashboard in a real browser. The sessions are fixture records, each with a live socket in this process.

import { join } from "node:path";
import { createToken } from "../../dashboard/access";
import { Feed } from "../../dashboard/feed";
import { startDashboardServer } from "../../dashboard/server";
import { SessionList } from "../../registry/list";
import { startDashboard, withPage } from "../support/dashboard";
import { writeRecord, writeSessionFile } from "../support/fixtures";
import { chooseSize, formatMs, getMedian, measureTime, printRow, withTestEnvironment } from "./tools";

function withSessions(count, use) {
	return withTestEnvironment({ realClock: true }, async testEnv => {
		const created = Array.from({ length: count }, (_, n) =>
			writeRecord(
				testEnv.store,
				{ name: `repo-${n}`, file: writeSessionFile(join(testEnv.home, `${n}.jsonl`), 200) },
				true,
			),
		);
		const records = created.map(({ record }) => record);
		return use(testEnv, records).finally(() => created.map(({ server }) => server.close()));
	});
}

function measureLongestFrame() {
	return new Promise(resolve => {
		const start = performance.now();
		let [last, longest] = [start, 0];
		requestAnimationFrame(function onFrame() {
			const now = performance.now();
			[last, longest] = [now, Math.max(longest, now - last)];
			scrollBy(0, 20);
			if (now - start < 2000) requestAnimationFrame(onFrame);
			else resolve(longest);
		});
	});
}

function measurePageLoad(count) {
	return withSessions(count, async (testEnv, [first]) => {
		const { url } = await startDashboard(testEnv);
		await withPage("about:blank", async page => {
			const waitForText = text =>
				page.waitForFunction(text => document.body?.textContent.replaceAll("\u00a0", " ").includes(text), text);
			const loads = [];
			for (let run = 0; run <= chooseSize(5); run++) {
				loads.push(await measureTime(() => page.goto(String(url)).then(() => waitForText(`${count} waiting`))));
			}
			const changes = [];
			for (let run = 0; run < chooseSize(10); run++) {
				await Bun.sleep(Math.random() * 300);
				const name = `change-${run}`;
				changes.push(await measureTime(() => writeRecord(testEnv.store, { ...first, name }) && waitForText(name)));
			}
			const figures = [
				`loads in ${formatMs(getMedian(loads.slice(1)))} (${formatMs(loads[0])} the first time)`,
				`a change shows within ${formatMs(Math.max(...changes))}`,
				`longest frame ${formatMs(await page.evaluate(measureLongestFrame))}`,
			];
			printRow(`Dashboard, ${count} sessions`, figures.join("; "), "");
		});
	});
}

async function measureLongTranscript() {
	await withTestEnvironment({ realClock: true }, async testEnv => {
		const file = writeSessionFile(
			join(testEnv.home, "big.jsonl"),
			chooseSize(100_000, 1000),
			n => `${n} ${"word ".repeat(400)}`,
		);
		const { record } = writeRecord(testEnv.store, { file });
		const { call } = await startDashboard(testEnv);
		const time = await measureTime(() => call(`/api/sessions/${record.id}/messages`).then(response => response.json()));
		printRow(
			`First read of the tail of a ${Math.round(Bun.file(file).size / 1e6)} MB session file`,
			formatMs(time),
			"",
		);
	});
}

/** The real server and page, with the polling interval replaced by a change to a record. */
function measureMemory() {
	return withSessions(10, async (testEnv, records) => {
		let created = 0;
		let targetCount = 0;
		const change = async () => {
			if (created >= targetCount) return Bun.sleep(100);
			writeRecord(testEnv.store, { ...records[created % 10], model: `model-${++created}` });
			await new Promise(setImmediate);
		};
		const access = { token: createToken(), origin: null };
		const server = await startDashboardServer({
			port: 0,
			access,
			feed: new Feed(new SessionList(testEnv.store), change),
		});
		await withPage(`http://127.0.0.1:${server.port}/?token=${access.token}`, async page => {
			const devtools = await page.context().newCDPSession(page);
			const totals = chooseSize([1000, 3000], [10, 20]);
			const heaps = [[], []];
			for (const total of totals) {
				targetCount = total;
				await page.getByText(`model-${total}`).waitFor({ timeout: 0 });
				await devtools.send("HeapProfiler.collectGarbage");
				Bun.gc(true);
				heaps[0].push(Math.round(process.memoryUsage.rss() / 1e6));
				heaps[1].push(((await devtools.send("Runtime.getHeapUsage")).usedSize / 1e6).toFixed(1));
			}
			printRow(
				`Dashboard memory after ${totals.join(" and ")} updates`,
				`server ${heaps[0].join(", ")} MB; page heap ${heaps[1].join(", ")} MB`,
				"",
			);
		}).finally(server.stop);
	});
}

export async function benchmarkDashboard() {
	for (const count of chooseSize([10, 500], [10])) await measurePageLoad(count);
	await measureLongTranscript();
	await measureMemory();
}
