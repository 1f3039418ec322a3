fn main() -> std::process::ExitCode {
    agora_runner::serve::main(std::env::args_os().skip(1))
}
