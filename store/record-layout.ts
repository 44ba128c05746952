// The layout of a record file: one JSON object, with line breaks that let a listing parse only the part that it needs.
//
//   {<the fields apart from the history>,"historyIndex":{…},
//   "spans":[…],"log":[
//   <one line for each block of log entries>
//   ],"checksum":<the CRC-32 of the other lines>}

import { readFileSync } from "node:fs";

/** Most of a record's size. */
interface History {
	spans: unknown[];
	log: { at: number }[];
}

interface HistoryIndex {
	/** The last span, if there is one. */
	spans: unknown[];
	/** The latest time in each block. A log is not sorted if the clock was set back. */
	blockTimes: number[];
}

export interface IndexedRecordFile {
	/** The record as unvalidated JSON, with only the last span and an empty log. */
	header: unknown;
	/** The latest time in the log, or 0 if it is empty. */
	loggedAt: number;
	/** Returns the spans, and an end of the log that has every entry from `since` on. */
	parseHistory(since: number): History;
}

const BLOCK_ENTRY_COUNT = 16;
const NEWLINE = 10;

export const getLatestLogTime = (log: History["log"]): number => log.reduce((max, { at }) => Math.max(max, at), 0);

const formatLastLine = (otherLines: string | Buffer): string => `],"checksum":${Bun.hash.crc32(otherLines)}}`;

export function formatRecordFile({ spans, log, ...fields }: History): string {
	const blocks = Array.from({ length: Math.ceil(log.length / BLOCK_ENTRY_COUNT) }, (_, index) =>
		log.slice(index * BLOCK_ENTRY_COUNT, (index + 1) * BLOCK_ENTRY_COUNT),
	);
	const historyIndex: HistoryIndex = { spans: spans.slice(-1), blockTimes: blocks.map(getLatestLogTime) };
	const text = [
		`${JSON.stringify({ ...fields, historyIndex }).slice(0, -1)},\n`,
		`"spans":${JSON.stringify(spans)},"log":[\n`,
		`${blocks.map(block => JSON.stringify(block).slice(1, -1)).join(",\n")}\n`,
	].join("");
	return text + formatLastLine(text);
}

/** Returns the offset that is `lineCount` lines after `offset`. */
function skipLines(bytes: Buffer, offset: number, lineCount: number): number {
	return lineCount === 0 ? offset : skipLines(bytes, bytes.indexOf(NEWLINE, offset) + 1, lineCount - 1);
}

function parseIndexedRecordFile(bytes: Buffer): IndexedRecordFile | undefined {
	const logEnd = bytes.lastIndexOf(NEWLINE) + 1;
	if (bytes.toString("latin1", logEnd) !== formatLastLine(bytes.subarray(0, logEnd))) return undefined;
	const spansStart = skipLines(bytes, 0, 1);
	const header = JSON.parse(`${bytes.toString("utf8", 0, spansStart)}"log":[]}`);
	const { spans, blockTimes }: HistoryIndex = header.historyIndex;
	const parseHistory = (since: number): History => {
		const logStart = skipLines(bytes, spansStart, 1);
		const blockIndex = blockTimes.findIndex(time => time >= since);
		const blocks = blockIndex < 0 ? "" : bytes.toString("utf8", skipLines(bytes, logStart, blockIndex), logEnd);
		return JSON.parse(`{${bytes.toString("utf8", spansStart, logStart)}${blocks}]}`);
	};
	return { header: Object.assign(header, { spans }), loggedAt: Math.max(0, ...blockTimes), parseHistory };
}

/** Returns undefined unless the file is exactly as `formatRecordFile` wrote it. Any other must be validated whole. */
export function readIndexedRecordFile(path: string): IndexedRecordFile | undefined {
	try {
		return parseIndexedRecordFile(readFileSync(path));
	} catch {
		return undefined;
	}
}
