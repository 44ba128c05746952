// Counts the tokens that omp sends at a resume after a 3-hour limit, by which time the prompt cache has expired.

import { countTokens, Encoding } from "@oh-my-pi/pi-natives";
import { HOUR, MINUTE } from "../../time";
import { TASK } from "../support/environment";
import { waitUntil } from "../support/wait";
import { anthropic } from "../support/wire";
import {
	catchFailure,
	chooseSize,
	printRow,
	startRpc,
	WITH_EXTENSION,
	WITH_OMP_WAIT,
	WITHOUT_EXTENSION,
	waitForQuiescence,
	withTestEnvironment,
} from "./tools";

/** This model has a context window of a million tokens. */
const MODEL = "anthropic/claude-opus-4-6";
const ROWS_PER_FILE = 250;
const MAX_READS_PER_RESPONSE = 20;
/** omp keeps tool results that the model has not seen, so this small step follows the reads. */
const LAST_STEP = { tool: "write", input: { path: "last-step.txt", content: "one" } };

const SUBJECTS = {
	"This extension": WITH_EXTENSION,
	"A typed `continue`": WITHOUT_EXTENSION,
	"omp's own wait": WITH_OMP_WAIT,
};

/** Returns the texts that the model reads in the content of a message, a tool result or the system prompt. */
function listTexts(content) {
	if (typeof content === "string") return [content];
	return content.flatMap(block => {
		if (block.type === "text") return block.text;
		if (block.type === "tool_use") return block.name + JSON.stringify(block.input);
		if (block.type === "tool_result") return listTexts(block.content);
		throw new Error(`listTexts has no text for a block of type "${block.type}"`);
	});
}

/** Estimates a request's input tokens with omp's tokenizer for MODEL. */
function estimateTokens({ body }) {
	// The name of the temporary home directory is random, and would vary the count.
	const { system = [], tools = [], messages } = JSON.parse(body.replaceAll(/\boar-\w+/g, "home"));
	const instructions = listTexts(system).filter(text => !text.startsWith("x-anthropic-billing-header"));
	const conversation = messages.flatMap(({ content }) => listTexts(content));
	return countTokens([...instructions, JSON.stringify(tools), ...conversation], Encoding.ClaudeV3);
}

const createRow = (invoice, customer) =>
	`invoice ${1000 + invoice} was issued to customer ${1000 + customer} and paid in full\n`;
const TOKENS_PER_ROW = countTokens(createRow(0, 0).repeat(100), Encoding.ClaudeV3) / 100;

/** Makes the agent read files until its context has `contextTokens`, then starts a limit. Resolves to its reset time. */
function stageContext(testEnv, contextTokens) {
	const { api } = testEnv;
	const limitStarted = Promise.withResolvers();
	let fileCount = 0;
	function createReadCall(rowCount) {
		const name = `${fileCount++}.txt`;
		testEnv.write(
			`project/${name}`,
			Array.from({ length: rowCount }, (_, index) => createRow(index, fileCount)).join(""),
		);
		return { tool: "read", input: { path: `${name}:1-${rowCount}` } };
	}
	function getNextStep(tokens) {
		const missingRowCount = Math.floor((contextTokens - tokens) / TOKENS_PER_ROW);
		if (missingRowCount >= ROWS_PER_FILE) {
			const length = Math.min(Math.floor(missingRowCount / ROWS_PER_FILE), MAX_READS_PER_RESPONSE);
			return Array.from({ length }, () => createReadCall(ROWS_PER_FILE));
		}
		if (missingRowCount > 20) return [createReadCall(missingRowCount)];
		api.reply = () => ["DONE"];
		limitStarted.resolve(api.limit(3 * HOUR));
		return [LAST_STEP];
	}
	api.reply = request => {
		const tokens = estimateTokens(request);
		return anthropic.createResponse(getNextStep(tokens), { tokens });
	};
	return limitStarted.promise;
}

function measureResume(subject, contextTokens) {
	return withTestEnvironment({ ...subject, model: MODEL }, async (testEnv, api) => {
		const limitStarted = stageContext(testEnv, contextTokens);
		const omp = await startRpc(testEnv);
		omp.prompt(TASK);
		const rejected = await waitUntil(() => api.rejected[0]);
		const resetAt = await limitStarted;
		await waitForQuiescence(testEnv);

		// Unlike `api.requests`, this includes omp's side requests, such as those of a compaction.
		const requests = [];
		api.intercept = request => void requests.push(request);
		testEnv.advanceClockTo(resetAt + MINUTE);
		if (subject === WITHOUT_EXTENSION) omp.prompt("continue");
		await waitUntil(() => api.succeeded.some(({ at }) => at >= resetAt));
		const sentTokens = requests.reduce((sum, request) => sum + estimateTokens(request), 0);
		return { contextTokens: estimateTokens(rejected), sentTokens, requestCount: requests.length };
	});
}

const formatCount = count => count.toLocaleString("en-US");

function formatResume(resume) {
	if (resume === "failed") return resume;
	const { contextTokens, sentTokens, requestCount } = resume;
	return `${formatCount(sentTokens)} of ${formatCount(contextTokens)}${requestCount > 1 ? `, in ${requestCount} requests` : ""}`;
}

export async function benchmarkTokens() {
	printRow("Tokens sent at a resume, by context", ...Object.keys(SUBJECTS));
	for (const contextTokens of chooseSize([50_000, 270_000, 600_000], [50_000])) {
		const resumes = Object.values(SUBJECTS).map(subject => catchFailure(measureResume(subject, contextTokens)));
		printRow(formatCount(contextTokens), ...(await Promise.all(resumes)).map(formatResume));
	}
}
