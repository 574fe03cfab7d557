// Loads re2js on first use. Evaluation cannot wait for `import()`, and only a CommonJS file may call `require`.
export = function loadRe2(): typeof import("re2js") {
  return require("re2js");
};
