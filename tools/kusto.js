// Reads {tables, queries} as JSON on stdin, and prints what Kusto's parser makes of each query. See kusto.py.
const library = process.argv[2];
require(`${library}/bridge.min.js`);
require(`${library}/Kusto.Language.Bridge.min.js`);
const { GlobalState, KustoCode, Symbols, Syntax } = Kusto.Language;

function descendants(node, type) {
  return Bridge.toArray(node.GetDescendantsOrSelf(type));
}

function strings(node) {
  return descendants(node, Syntax.LiteralExpression)
    .map((literal) => literal.LiteralValue)
    .filter((value) => typeof value === "string");
}

// The key in owner.key or owner["key"].
function keys(node, owner) {
  return descendants(node, Syntax.NameReference)
    .filter((name) => name.SimpleName === owner && name.Parent.Selector)
    .map((name) => name.Parent.Selector)
    .map((selector) => selector.SimpleName ?? strings(selector)[0]);
}

function dimensions(node) {
  return keys(node, "customDimensions");
}

function analyse(query, globals) {
  const code = KustoCode.ParseAndAnalyze(query, globals);
  const comparisons = [Syntax.BinaryExpression, Syntax.InExpression]
    .flatMap((type) => descendants(code.Syntax, type))
    .filter((each) => !["and", "or"].includes(each.Operator.Text));
  return {
    problems: Bridge.toArray(code.GetDiagnostics()).map((each) => each.Message),
    tables: descendants(code.Syntax, Syntax.NameReference)
      .filter((name) => Bridge.is(name.ReferencedSymbol, Symbols.TableSymbol))
      .map((name) => name.SimpleName),
    columns: Object.fromEntries(
      Bridge.toArray(code.ResultType?.Columns ?? []).map((column) => [column.Name, column.Type.Name]),
    ),
    dimensions: dimensions(code.Syntax),
    entry_keys: keys(code.Syntax, "entry"),
    compared: comparisons.flatMap((each) =>
      strings(each).map((value) => [dimensions(each)[0] ?? each.Left.toString().trim(), value]),
    ),
  };
}

const { tables, queries } = JSON.parse(require("fs").readFileSync(0, "utf8"));
const symbols = Object.entries(tables).map(([name, columns]) => Symbols.TableSymbol.From(columns).WithName(name));
const globals = GlobalState.Default.WithDatabase(new Symbols.DatabaseSymbol.ctor("insights", symbols));
console.log(JSON.stringify(queries.map((query) => analyse(query, globals))));
