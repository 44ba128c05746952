import { Database } from "bun:sqlite";
import { cpSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test, vi } from "vitest";
import { hasPendingPrompt, markDelivered } from "../../launch/prompt-delivery";
import { readBacklog } from "../../tasks/store";
import { createTempDirectory } from "./helpers";

const SAMPLES = join(import.meta.dirname, "../formats");
const API = { name: "api", path: "/srv/api", prompt: "Fix the tests", goal: "" };
const WEB = { name: "web", path: "/srv/web", prompt: "", goal: "Every page loads" };

let dataDirectory = "";

beforeEach(() => {
	const agentDirectory = createTempDirectory();
	vi.stubEnv("PI_CODING_AGENT_DIR", agentDirectory);
	vi.stubEnv("OMP_PROFILE", "");
	dataDirectory = join(agentDirectory, "auto-resume");
	mkdirSync(dataDirectory);
	return () => vi.unstubAllEnvs();
});

test("a backlog in format 1 opens whole", () => {
	const sql = readFileSync(join(SAMPLES, "tasks-v1.sql"), "utf8");
	using database = new Database(join(dataDirectory, "tasks.db"));
	database.run(sql);
	const [first, second, backlog] = sql.match(/\{.*\}/g).map(json => JSON.parse(json));
	expect(readBacklog()).toMatchObject({ tasks: [first, second], activeBacklogs: [backlog] });
	expect(hasPendingPrompt(API)).toBe(false);
});

test("the prompted-v1 marks move into the store, with or without an owner", () => {
	const marksDirectory = join(dataDirectory, "prompted-v1");
	cpSync(join(SAMPLES, "prompted-v1"), marksDirectory, { recursive: true });
	const editedWeb = { ...WEB, goal: "Every form submits" };
	expect([API, WEB, editedWeb].map(hasPendingPrompt)).toEqual([false, false, true]);
	expect(existsSync(marksDirectory)).toBe(false);
	expect([markDelivered(editedWeb), markDelivered(editedWeb)]).toEqual([true, false]);
	expect([API, WEB, editedWeb].map(hasPendingPrompt)).toEqual([false, true, false]);
});
