// Measures the resume latency, compared with omp's own retry.waitForUsageReset.

import { HOUR, SECOND } from "../../time";
import { TASK } from "../support/environment";
import { waitUntil } from "../support/wait";
import { INCIDENTS } from "./incidents";
import { enterIncident, measureTimeLost, withStagedEnvironment } from "./nights";
import {
	catchFailure,
	chooseSize,
	formatMs,
	getMedian,
	printRow,
	startRpc,
	WITH_EXTENSION,
	WITH_OMP_WAIT,
	withTestEnvironment,
} from "./tools";

const formatLags = lags =>
	`median ${formatMs(getMedian(lags))}, worst ${formatMs(Math.max(...lags))} of ${lags.length}`;

function measureOnTimeReset(subject) {
	return withTestEnvironment({ ...subject, realClock: true }, async (testEnv, api) => {
		const omp = await startRpc(testEnv);
		const lags = [];
		for (let run = 0; run < chooseSize(11); run++) {
			await Bun.sleep(Math.random() * SECOND);
			const reset = api.limit(3 * SECOND);
			omp.prompt(TASK);
			lags.push((await waitUntil(() => api.succeeded[run])).at - reset);
			await omp.waitForIdle();
		}
		// The first refusal of each block is the limit itself.
		return `${formatLags(lags)}; ${api.rejected.length - lags.length} rejected attempts`;
	});
}

function measureNewLogin(subject) {
	return withTestEnvironment({ ...subject, realClock: true, logins: ["0"] }, async (testEnv, api) => {
		const omp = await startRpc(testEnv);
		const lags = [];
		for (let run = 0; run < chooseSize(5); run++) {
			api.limit(3 * HOUR, { login: `${run}` });
			omp.prompt(TASK);
			await waitUntil(() => api.rejected.some(({ login }) => login === `${run}`));
			// Anywhere within omp's poll of 5 s.
			await Bun.sleep((2 + Math.random() * 5) * SECOND);
			testEnv.logIn(`${run + 1}`);
			const addedAt = api.now();
			lags.push((await waitUntil(() => api.succeeded[run])).at - addedAt);
			await omp.waitForIdle();
		}
		return formatLags(lags);
	});
}

function measureOtherSessionSuccess(incident, subject) {
	return withStagedEnvironment(incident, subject, async testEnv => {
		const other = await startRpc(testEnv);
		const { recover } = await enterIncident(testEnv, incident, subject);
		recover();
		other.prompt("Hello");
		const otherRequest = await waitUntil(() => testEnv.api.succeeded.find(({ body }) => !body.includes(TASK)));
		const resumed = waitUntil(() => testEnv.api.succeeded.find(({ body }) => body.includes(TASK)), 10 * SECOND);
		return resumed.then(
			({ at }) => formatMs(at - otherRequest.at),
			() => "not within 10 s",
		);
	});
}

async function measureIncidentEnd(incident, subject) {
	const offsetsMs = Array.from({ length: 13 }, (_, index) => index * 15 * SECOND);
	const lag = await measureTimeLost(incident, subject, offsetsMs);
	return lag === undefined ? "not within 3 minutes" : `${Math.round(lag / SECOND)} s`;
}

async function printComparison(name, measure) {
	printRow(
		name,
		...(await Promise.all([WITH_EXTENSION, WITH_OMP_WAIT].map(subject => catchFailure(measure(subject))))),
	);
}

export async function benchmarkLag() {
	printRow("Until the work goes on, from", "This extension", "omp's own wait");
	await Promise.all([
		printComparison("An on-time reset", measureOnTimeReset),
		printComparison("A new login", measureNewLogin),
	]);
	await Promise.all([
		printComparison("Another session served, after a limit", subject =>
			measureOtherSessionSuccess(INCIDENTS.early, subject),
		),
		printComparison("Another session served, after an outage", subject =>
			measureOtherSessionSuccess(INCIDENTS.outage, subject),
		),
		printComparison("The end of a late reset", subject => measureIncidentEnd(INCIDENTS.late, subject)),
		printComparison("The end of an outage", subject => measureIncidentEnd(INCIDENTS.outage, subject)),
	]);
}
