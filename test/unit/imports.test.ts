import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import manifest from "../../package.json";

const ROOT = join(import.meta.dirname, "../..");
const OMP_IMPORTS = "extension/omp/imports.ts";
const OMP_TERMINAL = "extension/omp/terminal.ts";
const DIRECTORIES = manifest.files.filter(entry => !entry.includes("."));
const PATTERNS = ["*.ts", ...DIRECTORIES.map(directory => `${directory}/**/*.{ts,tsx}`)];
const SOURCES = PATTERNS.flatMap(pattern => [...new Bun.Glob(pattern).scanSync(ROOT)]);

const readSource = file => readFileSync(join(ROOT, file), "utf8").replace(/^#!.*/, "");

function resolveImport(path, importer) {
	if (!path.startsWith(".")) return path;
	const file = join(dirname(importer), path);
	return SOURCES.find(source => source.replace(/\.tsx?$/, "") === file) ?? file;
}

/** Returns what `file` loads at run time, as package names and as paths from the root. */
function getRuntimeImports(file) {
	const transpiler = new Bun.Transpiler({ loader: file.endsWith("x") ? "tsx" : "ts" });
	const imports = transpiler.scanImports(readSource(file)).filter(({ path }) => !/^react(\/|$)/.test(path));
	return imports.map(({ path, kind }) => ({ kind, path: resolveImport(path, file) }));
}

/** Returns the run-time imports of `file`, and the source files whose types it imports. */
function getAllImports(file) {
	const relativeImports = readSource(file).matchAll(/(?:from |import\()"(\.[^"]*)"/g);
	const paths = [...relativeImports].map(([, path]) => ({ path: resolveImport(path, file) }));
	return [...getRuntimeImports(file), ...paths];
}

const isUnder = (path, layer) => path === layer || path.startsWith(layer.endsWith(":") ? layer : `${layer}/`);
const listFiles = (...layers) => SOURCES.filter(file => layers.some(layer => isUnder(file, layer)));

function findForbiddenImports(files, allowedLayers, getImports = getAllImports) {
	return files.flatMap(file =>
		getImports(file)
			.filter(({ path }) => !allowedLayers.some(layer => isUnder(path, layer)))
			.map(({ path }) => `${file} imports ${path}`),
	);
}

const UTILITIES = ["time.ts", "text.ts", "errors.ts", "backoff.ts", "shell.ts"];
const CORE = [
	...UTILITIES,
	"settings.ts",
	"predicate.ts",
	"episode/log-event.ts",
	"episode/retry-policy.ts",
	"usage-client.ts",
];
const PURE = [...CORE, "episode", "session", "presentation"];
const SHARED = [...PURE, "async.ts", "install.ts", "platform.ts", "secrets.ts", "package.json", "node:"];
const OUTSIDE_OMP = [...SHARED, ...Object.keys(manifest.dependencies), "store", "ipc", "notify"];

/** What each layer may import besides itself, types included. */
const ALLOWED_IMPORTS = {
	...Object.fromEntries([...UTILITIES, "async.ts", "platform.ts"].map(file => [file, []])),
	"secrets.ts": ["text.ts"],
	"install.ts": ["package.json", "node:"],
	"settings.ts": ["package.json", ...UTILITIES],
	"predicate.ts": [...UTILITIES, "episode/retry-policy.ts"],
	"usage-client.ts": CORE,
	episode: CORE,
	session: [...CORE, "episode", "secrets.ts"],
	presentation: PURE,
	store: [...SHARED, "bun:sqlite"],
	ipc: [...SHARED, "store"],
	notify: [...SHARED, "store", "node-notifier"],
	extension: [...SHARED, "store", "ipc", "notify", "@oh-my-pi"],
	"index.ts": ["extension"],
	registry: OUTSIDE_OMP,
	launch: [...OUTSIDE_OMP, "registry"],
	tasks: [...OUTSIDE_OMP, "registry", "launch"],
	dashboard: [...OUTSIDE_OMP, "registry", "launch", "tasks"],
	cli: [...OUTSIDE_OMP, "registry", "launch", "tasks", "dashboard"],
};

test.each(Object.entries(ALLOWED_IMPORTS))("%s imports only from lower layers", (layer, allowedLayers) => {
	expect(findForbiddenImports(listFiles(layer), [layer, ...allowedLayers])).toEqual([]);
});

test("every source file belongs to a layer", () => {
	const layeredFiles = listFiles(...Object.keys(ALLOWED_IMPORTS));
	expect(SOURCES.filter(file => !layeredFiles.includes(file))).toEqual(["vitest.config.ts"]);
});

test("the pure layers read no clock, timer, random number or environment", () => {
	const impure = /Date\.now|new Date\(\)|performance\.|set(Timeout|Interval)|random|process\.|fetch\(|console\./;
	expect(listFiles(...PURE).filter(file => impure.test(readSource(file)))).toEqual([]);
});

test("two files import omp's packages, and the extension loads without any one of them", () => {
	const importsOmp = file => getRuntimeImports(file).some(({ path }) => isUnder(path, "@oh-my-pi"));
	expect(SOURCES.filter(importsOmp).sort()).toEqual([OMP_IMPORTS, OMP_TERMINAL]);
	expect(
		getRuntimeImports(OMP_IMPORTS).filter(({ kind, path }) => kind !== "dynamic-import" && !path.startsWith("node:")),
	).toEqual([]);
});

test("omp's loader parses only index.ts and those two files", () => {
	expect(getRuntimeImports("index.ts").map(({ path }) => path)).toEqual([OMP_IMPORTS]);
	// The loader follows type imports too.
	for (const file of ["index.ts", OMP_IMPORTS, OMP_TERMINAL]) {
		expect(readSource(file)).not.toMatch(/import type .* "\./);
	}
	expect(findForbiddenImports([OMP_IMPORTS, OMP_TERMINAL], ["node:", "@oh-my-pi", OMP_TERMINAL])).toEqual([]);
});

test("no other file that the extension loads imports a package by name, which a compiled omp cannot resolve", () => {
	const loadedFiles = new Set(listFiles("extension"));
	for (const file of loadedFiles) {
		for (const { path } of getRuntimeImports(file)) if (SOURCES.includes(path)) loadedFiles.add(path);
	}
	expect(loadedFiles).toContain("store/valibot.ts");
	loadedFiles.delete(OMP_IMPORTS);
	loadedFiles.delete(OMP_TERMINAL);
	expect(findForbiddenImports([...loadedFiles], [...SOURCES, "package.json", "node:"], getRuntimeImports)).toEqual([]);
});

test("no import is part of a cycle, type imports included", () => {
	const acyclicFiles = new Set();
	const visit = (file, importers) => {
		if (importers.includes(file)) throw new Error(`Import cycle: ${[...importers, file].join(" -> ")}`);
		if (acyclicFiles.has(file) || !SOURCES.includes(file)) return;
		for (const { path } of getAllImports(file)) visit(path, [...importers, file]);
		acyclicFiles.add(file);
	};
	for (const file of SOURCES) visit(file, []);
	expect(acyclicFiles.size).toBe(SOURCES.length);
});
