pub async fn speak() {}
pub async fn version() {}
