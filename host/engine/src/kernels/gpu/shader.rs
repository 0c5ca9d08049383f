//! Puts shaders together from pieces of WGSL, compiles them and binds their buffers.

use std::{borrow::Cow, fmt::Write, sync::PoisonError};

use burn::tensor::wgpu::wgpu;

use super::{adapter::Adapter, buffer::Buffer};

/// The text of a file in `shaders`.
macro_rules! wgsl {
    ($name:literal) => {
        include_str!(concat!("shaders/", $name, ".wgsl"))
    };
}
pub(super) use wgsl;

/// Pieces of WGSL, the constants that they are specialised for, and their buffers.
///
/// Sizes that vary between passes are never constants. The pieces declare their storage buffers
/// without binding numbers, and those are matched to buffers by name.
#[derive(Clone, Default)]
pub struct Shader {
    pieces: Vec<&'static str>,
    constants: String,
    /// The constants that can be the count of an unrolled loop.
    sizes: Vec<(&'static str, usize)>,
    buffers: Vec<(&'static str, wgpu::Buffer)>,
}

#[derive(Clone)]
pub struct Pipeline {
    compiled: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
}

/// A compiled shader with its buffers.
pub struct Kernel {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
}

/// A storage buffer that a shader declares.
struct Declaration {
    name: String,
    read_only: bool,
}

impl Shader {
    pub fn piece(mut self, wgsl: &'static str) -> Self {
        self.pieces.push(wgsl);
        self
    }

    /// Adds all that another shader has.
    pub fn join(mut self, other: &Self) -> Self {
        self.pieces.extend(&other.pieces);
        self.constants += &other.constants;
        self.sizes.extend(&other.sizes);
        self.buffers.extend_from_slice(&other.buffers);
        self
    }

    pub fn size(mut self, name: &'static str, value: usize) -> Self {
        self.sizes.push((name, value));
        self.constant(name, format_args!("{value}u"))
    }

    pub fn float(self, name: &str, value: f32) -> Self {
        self.constant(name, format_args!("{value:e}f"))
    }

    pub fn flag(self, name: &str, value: bool) -> Self {
        self.constant(name, format_args!("{value}"))
    }

    fn constant(mut self, name: &str, value: std::fmt::Arguments<'_>) -> Self {
        writeln!(self.constants, "const {name} = {value};").expect("a string takes any text");
        self
    }

    pub fn buffer(mut self, name: &'static str, buffer: &Buffer) -> Self {
        self.buffers.push((name, buffer.raw.clone()));
        self
    }

    /// Compiles the shader, unless the adapter has seen its text. A failure shows in [`Adapter::check`].
    pub fn build(&self, adapter: &Adapter) -> Kernel {
        let (text, declarations) = self.text();
        let mut pipelines = adapter
            .pipelines
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let pipeline = pipelines
            .entry(text)
            .or_insert_with_key(|text| compile(&adapter.device, text, &declarations));

        let entry = |(binding, declaration): (u32, &Declaration)| {
            let named = self
                .buffers
                .iter()
                .find(|(name, _)| *name == declaration.name);
            let (_, buffer) = named.expect("every declared buffer is given");
            wgpu::BindGroupEntry {
                binding,
                resource: buffer.as_entire_binding(),
            }
        };
        let bindings = adapter
            .device
            .create_bind_group(&wgpu::BindGroupDescriptor {
                label: None,
                layout: &pipeline.layout,
                entries: &Vec::from_iter((0..).zip(&declarations).map(entry)),
            });
        Kernel {
            pipeline: pipeline.compiled.clone(),
            bindings,
        }
    }

    fn text(&self) -> (String, Vec<Declaration>) {
        let mut directives = String::new();
        let mut body = self.constants.clone();
        let mut declarations = Vec::new();
        let mut lines = Vec::new();
        for piece in &self.pieces {
            self.unroll(&Vec::from_iter(piece.lines()), &mut lines);
        }
        for line in lines {
            if line.starts_with("enable ") {
                directives += &line;
                continue;
            }
            if let Some(declaration) = Declaration::parse(&line) {
                body += &format!("@group(0) @binding({}) ", declarations.len());
                declarations.push(declaration);
            }
            body += &line;
            body += "\n";
        }
        (directives + &body, declarations)
    }

    /// Writes out the loops that are marked `// unrolled`. WGSL cannot ask for that, and a compiler
    /// that does not unroll them, such as SwiftShader's, keeps their arrays out of registers.
    fn unroll(&self, mut lines: &[&'static str], output: &mut Vec<Cow<'static, str>>) {
        while let [line, rest @ ..] = lines {
            lines = rest;
            let Some((indent, variable, count)) = self.marked_loop(line) else {
                output.push(Cow::Borrowed(line));
                continue;
            };
            let end = rest
                .iter()
                .position(|line| line.strip_prefix(indent) == Some("}"));
            let (body, rest) = rest.split_at(end.expect("the loop is closed") + 1);
            for index in 0..count {
                output.push(format!("{indent}{{ const {variable} = {index}u;").into());
                self.unroll(body, output);
            }
            lines = rest;
        }
    }

    /// The indent, variable and count of `for (var row = 0u; row < ROWS; row++) { // unrolled`.
    fn marked_loop<'a>(&self, line: &'a str) -> Option<(&'a str, &'a str, usize)> {
        let (indent, header) = line.strip_suffix("// unrolled")?.split_once("for (")?;
        let (variable, bound) = header.split("; ").nth(1)?.split_once(" < ")?;
        let (_, count) = self.sizes.iter().find(|(name, _)| *name == bound)?;
        Some((indent, variable, *count))
    }
}

impl Declaration {
    fn parse(line: &str) -> Option<Self> {
        let (access, rest) = line.strip_prefix("var<storage, ")?.split_once("> ")?;
        Some(Self {
            name: rest.split_once(':')?.0.into(),
            read_only: access == "read",
        })
    }
}

impl Kernel {
    pub fn dispatch(&self, pass: &mut wgpu::ComputePass<'_>, [x, y, z]: [usize; 3]) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        pass.dispatch_workgroups(x as u32, y as u32, z as u32);
    }
}

fn compile(device: &wgpu::Device, text: &str, declarations: &[Declaration]) -> Pipeline {
    let entry = |(binding, declaration): (u32, &Declaration)| wgpu::BindGroupLayoutEntry {
        binding,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Storage {
                read_only: declaration.read_only,
            },
            has_dynamic_offset: false,
            min_binding_size: None,
        },
        count: None,
    };
    let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
        label: None,
        entries: &Vec::from_iter((0..).zip(declarations).map(entry)),
    });
    let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
        bind_group_layouts: &[Some(&layout)],
        ..Default::default()
    });
    let source = wgpu::ShaderModuleDescriptor {
        label: None,
        source: wgpu::ShaderSource::Wgsl(text.into()),
    };
    // SAFETY: the shaders' loops end, and their indices stay within the buffers that they are given:
    // sizes come from the same shapes as the allocations, and tokens are checked on submission.
    let module = unsafe {
        device.create_shader_module_trusted(source, wgpu::ShaderRuntimeChecks::unchecked())
    };
    let compiled = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: Some(&pipeline_layout),
        module: &module,
        entry_point: Some("main"),
        compilation_options: wgpu::PipelineCompilationOptions {
            zero_initialize_workgroup_memory: false,
            ..Default::default()
        },
        cache: None,
    });
    Pipeline { compiled, layout }
}
