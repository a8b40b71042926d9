pub fn convert(_: &[std::path::PathBuf]) -> anyhow::Result<super::Draft> {
    todo!()
}
