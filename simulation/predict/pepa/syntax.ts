import peggy from 'peggy';
import { InputError } from '../../../base/errors.js';
import { plain } from '../../../base/text.js';

export type RateExpression = { line: number } & (
  | { is: 'number'; value: number }
  | { is: 'passive' }
  | { is: 'name'; name: string }
  | { is: 'operation'; sign: '+' | '-' | '*' | '/'; left: RateExpression; right: RateExpression }
);

export type Process = { line: number } & (
  | { is: 'name'; name: string }
  | { is: 'prefix'; action: string; rate: RateExpression; next: Process }
  | { is: 'choice'; options: Process[] }
  | { is: 'array'; of: Process; count: RateExpression }
  | { is: 'hiding'; of: Process; actions: string[] }
  | { is: 'cooperation'; left: Process; right: Process; actions: string[] | '*' }
);

export interface Syntax {
  definitions: ({ name: string; line: number } & ({ rate: RateExpression } | { process: Process }))[];
  system: Process;
}

const grammar = String.raw`
{
  const node = (is, fields) => ({ is, line: location().start.line, ...fields });
  const operations = (head, tail) => tail.reduce((left, [sign, right]) => node('operation', { sign, left, right }), head);
}
Model = _ definitions:Definition* system:Process (";" _)? { return { definitions, system }; }
Definition
  = "%"? _ name:Lower Equals rate:Sum ";" _ { return { name, rate, line: location().start.line }; }
  / "#"? _ name:Upper Equals process:Process ";" _ { return { name, process, line: location().start.line }; }

Process = head:Hiding tail:(@Shared @Hiding)* {
  return tail.reduce((left, [actions, right]) => node('cooperation', { left, right, actions }), head);
}
Shared = "||" _ { return []; } / "<" _ @"*" _ ">" _ / "<" _ @Actions ">" _
Hiding = head:Choice tail:("/" _ @("<" _ @Actions ">" / "{" _ @Actions "}") _)* {
  return tail.reduce((of, actions) => node('hiding', { of, actions }), head);
}
Choice = options:Prefix|1.., "+" _| { return options.length === 1 ? options[0] : node('choice', { options }); }
Prefix
  = "(" _ action:Action "," _ rate:Sum ")" _ "." _ next:Prefix { return node('prefix', { action, rate, next }); }
  / of:Atom count:("[" _ @Sum "]" _)? { return count ? node('array', { of, count }) : of; }
Atom = name:Upper !Equals { return node('name', { name }); } / "(" _ @Process ")" _
Actions = Action|.., "," _|

Sum = head:Product tail:(@[+-] _ @Product)* { return operations(head, tail); }
Product = head:Factor tail:(@[*/] _ @Factor)* { return operations(head, tail); }
Factor "a rate"
  = ("infty" / "T") !Letter _ { return node('passive'); }
  / digits:$(([0-9]+ ("." [0-9]*)? / "." [0-9]+) ([eE] [+-]? [0-9]+)?) _ { return node('number', { value: Number(digits) }); }
  / name:Lower { return node('name', { name }); }
  / "-" _ right:Factor { return node('operation', { sign: '-', left: node('number', { value: 0 }), right }); }
  / "(" _ @Sum ")" _

Action "an action" = @$([\p{L}_] Letter*) _
Lower "a rate's name" = @$([\p{Ll}\p{Lo}_] Letter*) _
Upper "a process's name" = @$([\p{Lu}] Letter*) _
Letter = [\p{L}\p{N}_']
Equals = (":=" / "=") _
_ "a space" = ([\p{White_Space}] / "//" [^\r\n]* / "/*" (!"*/" .)* "*/")*
`;

const maxLength = 4 * 2 ** 20;
let parser: peggy.Parser | undefined;

export function parsePepa(text: string, path: string): Syntax {
  if (text.length > maxLength) throw new InputError(`${path} is longer than 4 MiB.`);
  parser ??= peggy.generate(grammar);
  try {
    return parser.parse(text.replace(/\r\n?/g, '\n')) as Syntax;
  } catch (error) {
    if (error instanceof RangeError) throw new InputError(`${path} is nested too deeply.`);
    const { location, message } = error as peggy.parser.SyntaxError;
    throw new InputError(`${path}:${location.start.line}: ${plain(message)}`);
  }
}
