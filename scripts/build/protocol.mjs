// Generates the TypeScript side of the wasm boundary from the Rust declarations that are marked
// `wire_type!` or `wire_export!`. src/wire.rs describes the encoding.

import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { ROOT_DIRECTORY } from '../shell.mjs'

const DECLARATION =
  /((?:^\/\/\/.*\n)*)^#\[\w+\(wire_(?:type|export)!\)\]\n(?:#\[.*\n)*(?:pub\S* )?(struct|enum|fn) (\w+)/gm
const NUMBER_ALIAS = /^pub type (\w+) = (?:f64|u32|u16);/gm

const toCamelCase = (name) => name.replace(/_(\w)/g, (_, letter) => letter.toUpperCase())
const splitWords = (name, separator) => name.replace(/\B[A-Z]/g, `${separator}$&`)
const toKebabCase = (name) => splitWords(name, '-').toLowerCase()
const toJsDoc = (rustDoc) => {
  const text = rustDoc.replace(/\s*\/\/\/ ?/g, ' ').trim()
  return text && `/** ${text} */\n`
}

function readSources(paths) {
  return paths.flatMap((path) => {
    const directory = join(ROOT_DIRECTORY, 'src', path)
    const files = existsSync(directory)
      ? readdirSync(directory, { recursive: true }).map((file) => join(directory, file))
      : []
    return [`${directory}.rs`, ...files.sort()]
      .filter((file) => file.endsWith('.rs') && existsSync(file))
      .map((file) => readFileSync(file, 'utf8'))
  })
}

/** Parses `name: Type` pairs. No wire type has a comma in it. */
const parseFields = (text) =>
  [...text.matchAll(/((?:\s*\/\/.*\n)*)\s*(?:pub\S* )?(\w+): ([\w<>:]+)/g)].map(
    ([, comment, name, type]) => ({ doc: toJsDoc(comment), name: toCamelCase(name), type }),
  )

function parseVariants(text) {
  const variant = /((?:\s*\/\/.*\n)*)(?:\s*#\[.*\n)*\s*(\w+)(?: \{(.*|\n[\s\S]*?\n {4})\})?,/g
  return [...text.matchAll(variant)].map(([, comment, name, fields = '']) => ({
    doc: toJsDoc(comment),
    tag: toKebabCase(name),
    fields: parseFields(fields),
  }))
}

function parseDeclarations(source) {
  return [...source.matchAll(DECLARATION)].map((match) => {
    const [matched, comment, kind, name] = match
    const rest = source.slice(match.index + matched.length)
    const declaration = { kind, name, doc: toJsDoc(comment) }
    if (kind === 'fn') {
      const [, parameters, resultType] = /^\(([^)]*)\)(?: -> ([\w<>:]+))?/.exec(rest)
      return { ...declaration, fields: parseFields(parameters), resultType }
    }
    const body = rest.slice(rest.indexOf('{') + 1, rest.search(/^\}/m))
    return kind === 'struct'
      ? { ...declaration, fields: parseFields(body) }
      : { ...declaration, variants: parseVariants(body) }
  })
}

/** Returns a function from a Rust type to its TypeScript type, and the code that reads and writes it. */
function createResolver(numberTypes, declaredTypes) {
  const describeNamed = (type, name) => ({
    type,
    reader: `read${name}`,
    read: `read${name}()`,
    writer: `write${name}`,
    generateWrite: (value) => `write${name}(${value})`,
  })
  return function resolveType(rustType) {
    const [, container, itemType] = /^(Option|Vec)<(.+)>$/.exec(rustType) ?? []
    if (container) {
      const item = resolveType(itemType)
      const name = container === 'Vec' ? 'List' : 'Optional'
      const read = `read${name}(${item.reader})`
      const generateWrite = (value) => `write${name}(${value}, ${item.writer})`
      const type = container === 'Vec' ? `Array<${item.type}>` : `${item.type} | undefined`
      return {
        type,
        read,
        generateWrite,
        reader: `() => ${read}`,
        writer: `(item) => ${generateWrite('item')}`,
      }
    }
    if (numberTypes.has(rustType)) return describeNamed('number', 'Number')
    if (rustType === 'bool') return describeNamed('boolean', 'Boolean')
    if (rustType === 'Text') return describeNamed('string', 'Text')
    if (declaredTypes.has(rustType)) return describeNamed(rustType, rustType)
    throw new Error(`The Rust type ${rustType} crosses the boundary but is not marked wire_type!`)
  }
}

function createGenerators(resolveType) {
  const declareFields = (fields) =>
    fields
      .map(({ doc, name, type }) => {
        const modifier = type.startsWith('Option<') ? '?' : ''
        return `${doc}${name}${modifier}: ${resolveType(type).type}\n`
      })
      .join('')
  const readFields = (fields) =>
    fields.map(({ name, type }) => `${name}: ${resolveType(type).read}`).join(', ')
  const writeFields = (fields, prefix = 'value.') =>
    fields.map(({ name, type }) => `  ${resolveType(type).generateWrite(prefix + name)}\n`).join('')
  const declareCodec = (name, readBody, writeBody) =>
    `export function read${name}(): ${name} {\n${readBody}}\n` +
    `export function write${name}(value: ${name}): void {\n${writeBody}}\n`

  return {
    struct: ({ doc, name, fields }) =>
      `${doc}export interface ${name} {\n${declareFields(fields)}}\n` +
      declareCodec(name, `  return { ${readFields(fields)} }\n`, writeFields(fields)),

    enum({ doc, name, variants }) {
      const tagsName = `${splitWords(name, '_').toUpperCase()}_TAGS`
      const tags = variants.map(({ tag }) => `'${tag}'`)
      const tagList = `export const ${tagsName} = [${tags.join(', ')}] as const\n`
      const withFields = variants.filter(({ fields }) => fields.length)
      if (!withFields.length) {
        const [read, write] = [
          `  return readTag(${tagsName})\n`,
          `  writeTag(${tagsName}, value)\n`,
        ]
        return `${doc}export type ${name} = ${tags.join(' | ')}\n${tagList}${declareCodec(name, read, write)}`
      }
      const members = variants.map(
        ({ doc, tag, fields }) => `${doc}| {\ntype: '${tag}'\n${declareFields(fields)}}\n`,
      )
      const reads = withFields.map(
        ({ tag, fields }) => `  if (type === '${tag}') return { type, ${readFields(fields)} }\n`,
      )
      const writes = withFields.map(
        ({ tag, fields }) => `  if (value.type === '${tag}') {\n${writeFields(fields)}  }\n`,
      )
      const readOthers = withFields.length < variants.length ? 'return { type }' : 'return type'
      return `${doc}export type ${name} =\n${members.join('')}${tagList}${declareCodec(
        name,
        `  const type = readTag(${tagsName})\n${reads.join('')}  ${readOthers}\n`,
        `  writeTag(${tagsName}, value.type)\n${writes.join('')}`,
      )}`
    },

    fn({ doc, name, fields, resultType }) {
      const parameters = fields.map((field) => `${field.name}: ${resolveType(field.type).type}`)
      const result = resultType && resolveType(resultType)
      return (
        `${doc}export function ${toCamelCase(name)}(${parameters.join(', ')}): ${result?.type ?? 'void'} {\n` +
        `  beginArguments()\n${writeFields(fields, '')}  callExport('${name}')\n` +
        `${result ? `  return ${result.read}\n` : ''}}\n`
      )
    },
  }
}

/** Writes js/wasm/generated/`moduleName`.ts from the Rust sources at `paths`. */
export function generateProtocol(moduleName, paths) {
  const sources = readSources(paths)
  const declarations = sources.flatMap(parseDeclarations)
  const aliases = [...sources.join('\n').matchAll(NUMBER_ALIAS)].map(([, name]) => name)
  const generators = createGenerators(
    createResolver(
      new Set(['f64', 'u32', 'u16', ...aliases]),
      new Set(declarations.map(({ name }) => name)),
    ),
  )
  const code = declarations.map((declaration) => generators[declaration.kind](declaration))
  const codec = readFileSync(join(ROOT_DIRECTORY, 'js/wasm/codec.ts'), 'utf8')
  const imports = [...codec.matchAll(/^export (?:function|const) (\w+)/gm)]
    .map(([, name]) => name)
    .filter((name) => new RegExp(`\\b${name}\\b`).test(code.join()))
  const directory = join(ROOT_DIRECTORY, 'js/wasm/generated')
  mkdirSync(directory, { recursive: true })
  writeFileSync(
    join(directory, `${moduleName}.ts`),
    `// Generated from src/ by scripts/build/protocol.mjs. Do not edit.\n\n` +
      `import { ${imports.join(', ')} } from '../codec.js'\n\n${code.join('\n')}`,
  )
}
