// Measures the time that the extension adds to omp's turns. The mock responds at once, so the time is omp's own.

import { HOUR } from "../../time";
import { TASK } from "../support/environment";
import { STEP_TIMEOUT_MS } from "../support/wait";
import { anthropic, createUtilizationHeaders } from "../support/wire";
import { chooseSize, formatMs, getMedian, measureInterleaved, printRow } from "./tools";

const CHUNK_COUNT = 2000;
const headers = createUtilizationHeaders(0.4, Date.now() + HOUR);

const createToolCall = turn => ({ tool: "write", input: { path: `step-${turn}.txt`, content: `${turn}` } });
const createShortResponse = turn => anthropic.createResponse([createToolCall(turn)], { headers });

async function createStreamedResponse(turn) {
	const response = anthropic.createResponse([`w${turn} `, createToolCall(turn)], { headers });
	const events = (await response.text()).split(/(?<=\n\n)/);
	// Each chunk differs, because omp aborts a response that repeats itself.
	const createChunks = event =>
		Array.from({ length: CHUNK_COUNT }, (_, index) => event.replace(`w${turn} `, `w${turn}-${index} `));
	const body = events.flatMap(event => (event.includes("text_delta") ? createChunks(event) : event)).join("");
	return new Response(body, { headers: response.headers });
}

/** Returns the ms from a new omp's first request to its request after `turnCount` responses. */
async function measureRun(testEnv, turnCount, createResponse) {
	const { api } = testEnv;
	const requestTimes = [];
	const lastRequest = Promise.withResolvers();
	api.reply = () => {
		// Each recorded request holds the whole conversation.
		api.requests = [];
		if (requestTimes.push(performance.now()) <= turnCount) return createResponse(requestTimes.length);
		lastRequest.resolve();
		return ["DONE"];
	};
	const omp = await testEnv.startRpc();
	omp.prompt(TASK);
	const timer = setTimeout(
		() => lastRequest.reject(new Error(`omp made ${requestTimes.length} of ${turnCount + 1} requests`)),
		STEP_TIMEOUT_MS,
	);
	await lastRequest.promise.finally(() => clearTimeout(timer));
	await omp.kill();
	return requestTimes[turnCount] - requestTimes[0];
}

/** Prints the medians, and the median and quartiles of the percentage that the extension adds in each pair. */
async function compareRuns(name, pairCount, turnCount, createResponse) {
	const samples = await measureInterleaved(chooseSize(pairCount), testEnv =>
		measureRun(testEnv, chooseSize(turnCount, 2), createResponse),
	);
	const added = samples[0].map((ms, index) => (ms / samples[1][index] - 1) * 100).sort((a, b) => a - b);
	const getQuartile = n => added[Math.round(((added.length - 1) * n) / 4)].toFixed(1);
	const medians = samples.map(times => formatMs(getMedian(times)));
	printRow(name, added.length, ...medians, `${getQuartile(2)}% (${getQuartile(1)} to ${getQuartile(3)})`);
}

export async function benchmarkTurns() {
	printRow("Turns with no limit", "Pairs", "With the extension", "Without", "Added, and its quartiles");
	await compareRuns("200 turns", 15, 200, createShortResponse);
	// More of these would fill the context, and start a compaction.
	await compareRuns(`8 responses of ${CHUNK_COUNT.toLocaleString("en")} chunks`, 5, 8, createStreamedResponse);
}
