/** A straight line through weighted points, by least squares. */
export class Trend {
  private weight = 0;
  private weightSquares = 0;
  private x = 0;
  private y = 0;
  private xx = 0;
  private xy = 0;
  private yy = 0;

  add(x: number, y: number, weight: number): void {
    this.weight += weight;
    this.weightSquares += weight * weight;
    this.x += weight * x;
    this.y += weight * y;
    this.xx += weight * x * x;
    this.xy += weight * x * y;
    this.yy += weight * y * y;
  }

  clear(): void {
    this.weight = this.weightSquares = this.x = this.y = this.xx = this.xy = this.yy = 0;
  }

  valueAt(x: number): number {
    return (this.y + this.slope * (x * this.weight - this.x)) / this.weight;
  }

  /** By what share y grows for a share of x, at their means. */
  get elasticity(): number {
    return (this.slope * this.x) / this.y;
  }

  /** The slope in standard errors. */
  get certainty(): number {
    const { weight, y, yy } = this;
    const explained = (this.slope * this.covariance) / (yy - (y * y) / weight);
    const points = (weight * weight) / this.weightSquares;
    return Math.sign(this.slope) * Math.sqrt((explained * (points - 2)) / Math.max(1e-9, 1 - explained));
  }

  private get covariance(): number {
    return this.xy - (this.x * this.y) / this.weight;
  }

  private get slope(): number {
    return this.covariance / (this.xx - (this.x * this.x) / this.weight);
  }
}
