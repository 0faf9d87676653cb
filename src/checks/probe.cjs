// Runs one example against the project in the working folder, and reports its value and the functions that ran.
const fs = require('fs');
const inspector = require('inspector');
const path = require('path');
const url = require('url');
const util = require('util');

const { setup, call, expected, sources } = JSON.parse(fs.readFileSync(path.join(__dirname, 'example.json'), 'utf8'));
const root = process.cwd() + path.sep;
const fromRoot = require('module').createRequire(root);
const manifest = fs.existsSync('package.json') ? fromRoot('./package.json') : {};
const session = new inspector.Session();
const bare = (name) => String(name).split('/').pop().replace(/\.\w+$|[^a-z0-9]/gi, '').toLowerCase();

function post(method, options) {
  let answer;
  session.post(method, options, (_, result) => (answer = result));
  return answer;
}

function executed() {
  const spots = [];
  for (const script of post('Profiler.takePreciseCoverage').result) {
    const file = script.url.startsWith('file:') ? url.fileURLToPath(script.url) : '';
    if (!file.startsWith(root) || file.includes('node_modules')) continue;
    const text = fs.readFileSync(file, 'utf8');
    for (const { ranges: [range] } of script.functions.filter((one) => one.ranges[0].count)) {
      const line = text.slice(0, range.startOffset).split('\n').length;
      spots.push([file.slice(root.length).replaceAll(path.sep, '/'), line, '']);
    }
  }
  return spots;
}

// The package's entry and the likely files, each with its name. One that does not load fails only if it is needed.
async function load() {
  const entry = manifest.main ?? manifest.exports?.default ?? manifest.exports;
  const files = sources.map((file) => [file, file]);
  if (manifest.name) files.unshift([manifest.name, typeof entry === 'string' ? entry : 'index.js']);
  const modules = [];
  for (const [name, file] of files) {
    try {
      modules.push({ name: bare(name), exports: await import(url.pathToFileURL(fromRoot.resolve(root + file))) });
    } catch (error) {
      modules.error ??= error.code === 'MODULE_NOT_FOUND' ? undefined : error;
    }
  }
  return modules;
}

// A name that the example lacks comes from the project, or from Node's library.
function lookUp(name, modules) {
  if (name === 'require') {
    return (wanted) => (wanted === manifest.name ? lookUp(wanted, modules) : fromRoot(wanted));
  }
  for (const module of modules) {
    const main = module.exports.default;
    const member = module.exports[name] ?? (main && Object.hasOwn(Object(main), name) ? main[name] : undefined);
    if (member !== undefined) return member;
    if (module.name === bare(name) || main?.name === name) return main ?? module.exports;
    // The package `word-count` is called as `count`.
    if (typeof main === 'function' && manifest.name?.split(/[-/.]/).includes(name)) return main;
  }
  if (require('module').builtinModules.includes(name)) return require(name);
  throw modules.error ?? new ReferenceError(`${name} is not defined`);
}

async function main() {
  session.connect();
  post('Profiler.enable');
  post('Profiler.startPreciseCoverage', { callCount: true });
  const modules = await load();
  post('Profiler.takePreciseCoverage');
  const names = new Proxy({}, {
    has: (_, name) => !(name in globalThis) || name === 'require',
    get: (own, name) => (typeof name === 'symbol' || name in own ? own[name] : lookUp(name, modules)),
  });
  const evaluate = (code) => new Function('names', `with (names) { return (async () => {${code}\n})(); }`)(names);
  const printed = [];
  console.log = (...values) => printed.push(util.format(...values));
  try {
    const given = await evaluate(`${setup}\n;return ${call}`);
    const value = given === undefined && printed.length ? printed.join('\n') : given;
    const wanted = await (async () => [await evaluate(`return ${expected}`)])().catch(() => []);
    const isEqual = wanted.length > 0 && util.isDeepStrictEqual(value, wanted[0]);
    const readsTheSame = String(value) === (typeof value === 'boolean' ? expected.toLowerCase() : expected);
    return {
      passes: !expected || isEqual || readsTheSame,
      value: util.inspect(value, { breakLength: Infinity }),
    };
  } catch (error) {
    const frame = String(error?.stack).split('\n').find((line) => line.includes(root));
    const told = `${error?.name}: ${error?.message}\n${frame?.trim() ?? ''}`.trim();
    return { passes: error?.name === expected, error: told, in_project: frame !== undefined };
  }
}

main().then((result) => {
  const report = JSON.stringify({ ...result, executed: executed() });
  process.stdout.write(`\nrsagent-probe ${report}\n`, () => process.exit());
});
